"""What `bayesloci fit` does with a folder that an earlier command has used."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .checkpoint import Checkpoint, saved_index
from .data.errors import InputError
from .output import CHECKPOINT, ResultFolder, check_log
from .storage import FILES


@contextmanager
def folder_and_checkpoint(
    out: Path, overwrite: bool, draws: int | None, writes: Iterable[str], inputs: Iterable[object]
) -> Iterator[tuple[ResultFolder, Checkpoint]]:
    """A run with more to do carries on and replaces its own result. Any other needs `overwrite`."""
    check_log(out)
    index = saved_index(path := out / CHECKPOINT, overwrite)
    with ResultFolder(out, FILES, overwrite or bool(index), writes=writes, inputs=inputs) as folder:
        finished = False
        if index.get("reported") and (earlier := _earlier_verdict(out / "summary.json")):
            finished = draws <= earlier["draws"] if draws else earlier["converged"]
            if finished and not overwrite:
                raise InputError(
                    f"{out} already holds a result, of {earlier['draws']:,} draws in each chain. "
                    "Give more --draws to extend it, --overwrite to replace it, or another --out."
                )
        yield folder, Checkpoint(path, overwrite, finished)


def _earlier_verdict(summary: Path) -> dict[str, Any] | None:
    return json.loads(summary.read_bytes()).get("convergence") if summary.exists() else None
