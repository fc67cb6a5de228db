"""What `bayesloci fit` does with a folder that an earlier command has used."""

import json
from pathlib import Path
from typing import Any

from .checkpoint import INDEX, REPORTED, Checkpoint
from .data.errors import InputError
from .output import ResultFolder
from .storage import FILES

_CHECKPOINT = "checkpoint"


def folder_and_checkpoint(
    out: Path, overwrite: bool, draws: int | None
) -> tuple[ResultFolder, Checkpoint]:
    """A run with more to do carries on and replaces its own result. Any other needs `overwrite`."""
    path, earlier = out / _CHECKPOINT, _earlier_verdict(out / "summary.json")
    ours = (path / INDEX).exists() and earlier != {}
    finished = False
    if ours and earlier and (path / REPORTED).exists():
        finished = draws <= earlier["draws"] if draws else earlier["converged"]
        if finished and not overwrite:
            raise InputError(
                f"{out} already holds a result, of {earlier['draws']:,} draws in each chain. Give "
                "more --draws to extend it, --overwrite to replace it, or another --out."
            )
    return ResultFolder(out, FILES, overwrite or ours), Checkpoint(path, overwrite, finished)


def mark_reported(folder: ResultFolder) -> None:
    """Note, along with a result, that it holds the checkpoint's draws."""
    folder.write_text(f"{_CHECKPOINT}/{REPORTED}", "")


def _earlier_verdict(summary: Path) -> dict[str, Any] | None:
    """None if there is no summary, and empty if it is not that of a fit."""
    if not summary.exists():
        return None
    try:
        return json.loads(summary.read_bytes())["convergence"]
    except (ValueError, LookupError, TypeError):
        return {}
