"""The `bayesloci` command."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .data.errors import InputError
from .options import with_groups

# Command NAME is the function NAME_command of the module NAME_command. Such a module imports its
# libraries inside the function, so that no command pays for another's.
COMMANDS = [
    "fit",
    "scan",
    "compare",
    "predict",
    "simulate",
    "compile",
]
_USAGE_ERROR = 2
_ALLOCATIONS_PER_COLLECTION = 250_000  # Python's 700 has it walk the libraries again and again.


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"bayesloci {version('bayesloci')}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Bayesian models of the loci behind a trait."""


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, of which the parser would keep only the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or option.is_eager):
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{names} is given {times} times. Give it once.")
        return super().parse_args(ctx, args)


def make_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_program)
    for name in commands:
        module = import_module(f".{name}_command", __package__)
        app.command(name, cls=_Command)(with_groups(getattr(module, f"{name}_command")))
    return app


def _terminate(number: int, _: object) -> None:
    """Unwind as Ctrl-C does, so that a run is saved. A second signal ends the process at once."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"Out of memory ({error}). Use fewer variants, covariates, chains or draws."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"{error}. Make room on the disk, and repeat the command."
    return str(error)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A mistake in the input, or a failing disk, gets a message and exit code 2."""
    # typer checks flags with pydantic, which would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)  # Else Python's last collections take most of a second.
    earlier = signal.signal(signal.SIGTERM, _terminate)
    arguments = sys.argv[1:] if arguments is None else arguments
    app = make_app([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)  # for speed
    try:
        app(arguments, prog_name="bayesloci")
    except (InputError, OSError, MemoryError) as error:
        typer.echo(f"Error: {_message(error)}", err=True)
        sys.exit(_USAGE_ERROR)
    finally:
        signal.signal(signal.SIGTERM, earlier)
