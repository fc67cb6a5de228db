"""A folder from which a run can carry on.

checkpoint.json says which run it is, how far that has come, and which files hold the chains'
states and their draws. It is replaced after those files are whole, and before any is deleted.
The states hold values for each sample, so only their owner can read them.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

from .data.errors import InputError
from .data.held_folder import HIDDEN, HeldFolder, write_private
from .log import tell
from .output import CHECKPOINT
from .output import CHECKPOINT_INDEX as INDEX
from .snapshots import SUFFIX, Reader, Writer, is_intact

FORMAT_VERSION = 1
LEAST_INTERVAL, _MOST_INTERVAL = 5.0, 300.0
_INTERVAL_OVER_COST = 100
_VERSION = "bayesloci version"
_PARTS = "[0-9a-f]" * 32 + SUFFIX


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
        self._folder = HeldFolder(path, CHECKPOINT, private=True)
        self._identity: dict[str, Any] = {}
        self._index: dict[str, Any] = {}  # It is empty unless the folder holds this run.
        self._due = 0.0

    def __enter__(self) -> Self:
        saved_index(self.path, self._overwrite)
        self._folder.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._folder.__exit__()

    def claim(self, identity: Mapping[str, Any], draws: int | None) -> Position | None:
        """Say which run this is, and learn how far it came. Only the first identity counts."""
        self._due = time.monotonic() + LEAST_INTERVAL
        if not self._identity:
            self._identity = json.loads(json.dumps(identity))
            index = saved_index(self.path, self._overwrite)
            if index and not self._restart:
                self._adopt(index, draws)
        return Position(**self._index["position"]) if self._index else None

    def _adopt(self, index: dict[str, Any], draws: int | None) -> None:
        with _reading(self.path):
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

    def load(self, kinds: Mapping[str, type]) -> tuple[list[Any], list[Any]]:
        """Each chain's state, and each batch of draws."""
        read = Reader(self.path, kinds).read
        with _reading(self.path):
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
        self._close_to_others()
        with self._folder.scratch() as scratch:
            of_chains, of_draws = (Writer(self.path, scratch, kinds) for _ in range(2))
            index: dict[str, Any] = {
                "format_version": FORMAT_VERSION,
                "identity": self._identity,
                "position": position._asdict(),
                "chains": list(map(of_chains.write, chains)),
                "draws": [*earlier.get("draws", ()), *map(of_draws.write, batches)],
                "draw_files": [*earlier.get("draw_files", ()), *of_draws.names],
            }
            for file in list(scratch.iterdir()):
                self._folder.move_in(file, file.name)
        self._set_index(index)
        needed = {*of_chains.names, *index["draw_files"]}
        for file in self.path.glob(_PARTS):
            if file.name not in needed and is_intact(file):
                file.unlink()
        interval = _INTERVAL_OVER_COST * (time.monotonic() - started)
        self._due = time.monotonic() + min(max(interval, LEAST_INTERVAL), _MOST_INTERVAL)

    def mark_reported(self) -> None:
        """Note, after the `with` block, that a result holds these very draws."""
        with self._folder:
            self._set_index(self._index | {"reported": True})

    def _set_index(self, index: dict[str, Any]) -> None:
        _read_index(self.path)  # The user may have put a file there since.
        with self._folder.scratch() as scratch:
            write_private(scratch / INDEX, json.dumps(index, indent=2).encode())
            self._folder.move_in(scratch / INDEX, INDEX)
        self._index = index

    def _close_to_others(self) -> None:
        """A folder that the user made is closed too, unless it holds files of theirs."""
        ours = (INDEX, _PARTS, f"*{HIDDEN}*")
        if all(any(map(file.match, ours)) for file in self.path.iterdir()):
            with suppress(PermissionError):  # Another user owns the folder.
                self.path.chmod(0o700)


def saved_index(folder: Path, overwrite: bool) -> dict[str, Any]:
    """What a checkpoint says of itself, or nothing if there is none.

    A script that gives `overwrite` expects an unfinished run to carry on. So if another version
    began that run, it is refused and not discarded.
    """
    if not (index := _read_index(folder)) or (overwrite and index.get("reported")):
        return index
    if (theirs := index["identity"][_VERSION]) != (ours := version("bayesloci")):
        raise InputError(
            f"{folder} was written by bayesloci {theirs}, and this is {ours}. Carry that run on "
            f"with {theirs}, choose another folder, or delete the checkpoint and its result."
        )
    return index


def _read_index(folder: Path) -> dict[str, Any]:
    if not os.path.lexists(file := folder / INDEX):
        return {}
    with suppress(ValueError, LookupError, TypeError, FileNotFoundError):
        if (index := json.loads(file.read_bytes()))["identity"][_VERSION]:
            return index
    raise InputError(
        f"{file} is damaged, or is not bayesloci's. Move it away, or choose another folder."
    )


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, FileNotFoundError) as error:
        raise InputError(
            f"{folder} is damaged ({error}). Delete that folder to start afresh."
        ) from None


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
