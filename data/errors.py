"""The one exception that means a mistake in the user's input."""


class InputError(ValueError):
    """A file, setting or model that cannot be used. The message says why and what to do."""
