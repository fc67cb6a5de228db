"""A folder from which a run can carry on.

checkpoint.json says which run it is, how far that has come, and which files hold the chains'
states and their draws. It is replaced after those files are whole, and before any is deleted.
"""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

from .data.errors import InputError
from .log import tell
from .output import ResultFolder
from .snapshots import SUFFIX, Reader, Writer

FORMAT_VERSION = 1
INDEX = "checkpoint.json"
REPORTED = "reported"  # An empty file, which says that a result holds these very draws.
LEAST_INTERVAL, _MOST_INTERVAL = 5.0, 300.0
_INTERVAL_OVER_COST = 100


class Position(NamedTuple):
    """How far a run has come."""

    slots: int
    next_look: int  # the length at which convergence is judged next
    tuned: int = 0
    length: int = 0  # the draws kept in each chain
    stride: int = 1


class Checkpoint:
    """Holds the folder for the length of a `with` block.

    Another run's checkpoint is refused, unless `overwrite` lets it be replaced. With `restart`
    even this run's is. Either way it stays until the first new one is whole.
    """

    def __init__(self, path: str | Path, overwrite: bool = False, restart: bool = False) -> None:
        self.path, self._overwrite, self._restart = Path(path), overwrite, restart
        self._folder = ResultFolder(path, ())
        self._identity: dict[str, Any] = {}
        self._index: dict[str, Any] = {}  # It is empty unless the folder holds this run.
        self._due = 0.0

    def __enter__(self) -> Self:
        self._folder.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._folder.__exit__()

    def claim(self, identity: Mapping[str, Any], draws: int | None) -> Position | None:
        """Say which run this is, and learn how far it came. Only the first identity counts."""
        self._due = time.monotonic() + LEAST_INTERVAL
        if not self._identity:
            self._identity = json.loads(json.dumps(identity))
            if not self._restart and (self.path / INDEX).exists():
                self._adopt(draws)
        return Position(**self._index["position"]) if self._index else None

    def _adopt(self, draws: int | None) -> None:
        with self._reading():
            index = json.loads((self.path / INDEX).read_bytes())
            obstacle = _obstacle(index, self._identity, draws)
            if not obstacle:
                self._index = index
        if obstacle and not self._overwrite:
            raise InputError(
                f"{self.path} {obstacle}. Repeat that run as it was, choose another folder, or "
                "discard it (--overwrite, or delete the folder)."
            )
        if obstacle:
            tell([f"Starting afresh: {self.path} {obstacle}."])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, FileNotFoundError) as error:
            raise InputError(
                f"{self.path} is damaged ({error}). Delete that folder to start afresh."
            ) from None

    def load(self, kinds: Mapping[str, type]) -> tuple[list[Any], list[Any]]:
        """Each chain's state, and each batch of draws."""
        read = Reader(self.path, kinds).read
        with self._reading():
            return list(map(read, self._index["chains"])), list(map(read, self._index["draws"]))

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def save(
        self,
        position: Position,
        chains: Iterable[Any],
        batches: Sequence[Any],
        replace: bool,
        kinds: Mapping[str, type],
    ) -> None:
        """Save the chains, and `batches` of draws after the saved ones, or in their place."""
        started, earlier = time.monotonic(), {} if replace else self._index
        with self._folder.staging() as scratch:
            of_chains, of_draws = (Writer(self.path, scratch, kinds) for _ in range(2))
            index: dict[str, Any] = {
                "format_version": FORMAT_VERSION,
                "identity": self._identity,
                "position": position._asdict(),
                "chains": list(map(of_chains.write, chains)),
                "draws": [*earlier.get("draws", ()), *map(of_draws.write, batches)],
                "draw_files": [*earlier.get("draw_files", ()), *of_draws.names],
            }
        (self.path / REPORTED).unlink(missing_ok=True)
        self._folder.write_text(INDEX, json.dumps(index, indent=2))
        self._index, needed = index, {*of_chains.names, *index["draw_files"]}
        for file in self.path.glob(f"{'[0-9a-f]' * 32}{SUFFIX}"):
            if file.name not in needed:
                file.unlink()
        interval = _INTERVAL_OVER_COST * (time.monotonic() - started)
        self._due = time.monotonic() + min(max(interval, LEAST_INTERVAL), _MOST_INTERVAL)


def _obstacle(index: dict[str, Any], identity: dict[str, Any], draws: int | None) -> str | None:
    """Why a run cannot carry on from a checkpoint, if it cannot."""
    if (found := index["format_version"]) != FORMAT_VERSION:
        return f"has format version {found}, and this bayesloci reads {FORMAT_VERSION}"
    theirs = index["identity"]
    if changed := [name for name in identity | theirs if identity.get(name) != theirs.get(name)]:
        return f"holds the draws of a run that differs in: {', '.join(changed)}"
    if draws and (length := Position(**index["position"]).length) > draws:
        return f"already holds {length:,} draws of each chain, more than the {draws:,} asked for"
    return None
