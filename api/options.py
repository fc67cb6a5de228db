"""The options that commands share.

A command takes a whole group as one parameter, such as `data: DataOptions`, and `with_groups`
gives it a flag for each field. Nothing heavy is imported here, so that `--help` is quick.
"""

import inspect
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .limits import check_settings

if TYPE_CHECKING:
    from .output import ResultFolder


def flag(panel: str, metavar: str | None, text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(
        *names, help=text, metavar=metavar or " ", rich_help_panel=panel, **settings
    )


ReportFlag = Annotated[bool, flag("Run", None, "Write report.html, with the findings and plots.")]
SchedulerFlag = Annotated[
    str | None, flag("Run", "ADDRESS", "A Dask scheduler, whose workers then do the computing.")
]


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def changed(options: Any, but: tuple[str, ...] = ()) -> dict[str, Any]:
    """The fields of a group of options that differ from their defaults."""
    return {
        field.name: getattr(options, field.name)
        for field in fields(options)
        if field.name not in but and getattr(options, field.name) != field.default
    }


def for_json(options: dict[str, Any]) -> dict[str, Any]:
    """With absolute paths."""
    return {
        name: str(value.expanduser().absolute()) if isinstance(value, Path) else value
        for name, value in options.items()
    }


def _limit_libraries(threads: int | None) -> int | None:
    """Libraries size their thread pools when they are imported, which is after this."""
    if threads is not None:
        for library in ("POLARS_MAX", "OPENBLAS_NUM", "MKL_NUM", "OMP_NUM"):
            os.environ[f"{library}_THREADS"] = str(min(threads, os.cpu_count() or 1))
    return threads


@dataclass(frozen=True)
class RunOptions:
    """Where results go, and how they are computed."""

    out: Annotated[Path, flag("Run", "DIR", "The folder for the results.")]
    overwrite: Annotated[
        bool, flag("Run", None, "Replace an earlier result in that folder.", "--overwrite")
    ] = False
    threads: Annotated[
        int | None,
        flag("Run", "N", "By default, every available core.", min=1, callback=_limit_libraries),
    ] = None
    seed: Annotated[int, flag("Run", "N", "The same seed gives the same result.", min=0)] = 0

    def __post_init__(self) -> None:
        check_settings(vars(self))

    def folder(
        self, results: Sequence[str], inputs: Iterable[object], writes: Sequence[str] | None = None
    ) -> "ResultFolder":
        """The output folder of a command that keeps a log, for a `with` block."""
        from .output import ResultFolder, check_log

        check_log(self.out)
        return ResultFolder(self.out, results, self.overwrite, writes=writes, inputs=inputs)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer must see it: with the fields of its dataclass parameters as flags."""
    own = inspect.signature(command).parameters
    groups = {name: own[name].annotation for name in own if is_dataclass(own[name].annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in members[name]})
        command(**values)

    flat = [flag for name in own for flag in members.get(name, {name: own[name]}).values()]
    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flat])
    vars(run)["__signature__"] = signature
    run.__annotations__ = {flag.name: flag.annotation for flag in flat}
    return run
