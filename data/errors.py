"""The one exception that means a mistake in the user's input."""


class InputError(ValueError):
    """A file, setting or model that cannot be used. The message says why and what to do."""


def check_rules(rules: dict[str, bool], opening: str = "") -> None:
    """Raise the first rule that does not hold."""
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"{opening}{rule}.")
