"""`bayesloci compile`."""

from typer import echo


def compile_command() -> None:
    """Compile every kernel now, as when building an image, so that no later run has to."""
    from .compiling import compile

    compile()
    echo("Every kernel is ready.")
