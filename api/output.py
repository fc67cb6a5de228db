"""A folder of results, and the kinds of file that they have."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .data.errors import InputError
from .data.owned_folder import OwnedFolder
from .data.ownership import sealed
from .log import LOG_FILE
from .tsv import write_table

CHECKPOINT, CHECKPOINT_INDEX = "checkpoint", "checkpoint.json"
_LOG_OPENING = b"== bayesloci "


class ResultFolder(OwnedFolder):
    """Holds the folder of a fit, scan, comparison or prediction for a `with` block."""

    def _obstacle(self, names: Iterable[str]) -> str | None:
        """A fit's checkpoint claims the folder even before there is a result."""
        index = self.path / CHECKPOINT / CHECKPOINT_INDEX
        if "posterior.nc" not in self._results and index.exists():
            return f"{self.path} holds a fit, which stays. Choose another --out."
        return super()._obstacle(names)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """The path to which any library can write the result `name`."""
        with self.staging() as scratch:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            yield scratch / name

    def write_table(self, name: str, table: pl.DataFrame) -> None:
        with self.writing(name) as path:
            write_table(path, table)

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        """Strict JSON: a number that is not finite becomes null."""
        self.write_text(name, json.dumps(_plain(content), indent=2, allow_nan=False) + "\n")

    def write_text(self, name: str, text: str) -> None:
        with self.writing(name) as path:
            path.write_text(text, encoding="utf-8")

    def write_report(self, name: str, html: str) -> None:
        with self.writing(name) as path:
            path.write_bytes(sealed(html))


def check_log(folder: Path) -> None:
    """Commands append to their log, so a file of that name must be one."""
    if not os.path.lexists(log := folder / LOG_FILE):
        return
    if log.is_file():
        with log.open("rb") as file:
            if file.read(len(_LOG_OPENING)) in (b"", _LOG_OPENING):
                return
    raise InputError(f"{log} is not a log of bayesloci. Move it away, or choose another --out.")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
