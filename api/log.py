"""What a command prints, kept in its folder too."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import typer

LOG_FILE = "run.log"
logger = logging.getLogger(__package__)


def tell(lines: Iterable[str]) -> None:
    """Say how the work is going, on the standard error."""
    logger.info("\n".join(lines))


def conclude(lines: Iterable[str]) -> None:
    """Say what was found, on the standard output."""
    logger.info("\n".join(lines), extra={"conclusion": True})


class _Printer(logging.Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def keep(self, text: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"{text}\n")

    def emit(self, record: logging.LogRecord) -> None:
        if not hasattr(record, "private"):
            self.keep(record.getMessage())
        typer.echo(self.format(record), err=not hasattr(record, "conclusion"))


@contextmanager
def logging_to(folder: Path, command: str) -> Iterator[None]:
    """Print the package's messages, and append them to the folder's log as they come.

    The log can be shared. So it lacks records that are marked `private`, tracebacks, and the
    words of errors, all of which may name a sample or show its values.
    """
    printer, level = _Printer(folder / LOG_FILE), logger.level
    printer.keep(f"== bayesloci {command}, {datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z} ==")
    logger.addHandler(printer)
    logger.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        of_system = isinstance(error, OSError | MemoryError)
        printer.keep(f"Error: {error if of_system else 'see the standard error.'}")
        raise
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)
