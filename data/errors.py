"""The one exception that means a mistake in the user's input."""


class InputError(ValueError):
    """A file, setting or model that cannot be used. The message says why and what to do."""


class UnusableTraitError(InputError):
    """A trait that leaves nothing to analyse. A scan of all of a table's traits passes it over."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason  # a few words, with no sample's name or value


def check_rules(rules: dict[str, bool], opening: str = "") -> None:
    """Raise the first rule that does not hold."""
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"{opening}{rule}.")
