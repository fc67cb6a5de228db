"""A folder that one run holds at a time, and into which only whole files arrive."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from filelock import SoftFileLease, Timeout

from .errors import InputError

HIDDEN = ".bayesloci"
# Many clusters' disks lack flock. So a run touches a file, and one that stops loses the folder.
_LEASE_SECONDS, _HEARTBEAT_SECONDS = 20.0, 0.25


class HeldFolder:
    """Holds a folder for the length of a `with` block.

    Runs with different `label`s can share it. Each hidden file's name starts with `hidden`.
    """

    def __init__(self, path: str | Path, label: str = "", private: bool = False) -> None:
        self.path = Path(path)
        self.hidden = f".{label}{HIDDEN}" if label else HIDDEN
        self._partial = f"{self.hidden}-partial-"
        self._marker = self.path / f"{self.hidden}.lease"
        self._private = private

    def __enter__(self) -> Self:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, where a folder is needed. Choose another.")
        self.path.mkdir(0o700 if self._private else 0o777, parents=True, exist_ok=True)
        self._take_lease()
        try:
            for entry in self.path.iterdir():
                if entry.name.startswith(self._partial):  # A killed run left it.
                    shutil.rmtree(entry, ignore_errors=True)
            self._inspect()
        except BaseException:
            self._lease.release()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._lease.release()

    def _inspect(self) -> None:
        """A subclass may refuse the folder here, once it is held."""

    def _take_lease(self) -> None:
        """A run that died on this machine yields at once, and any other when its lease ends."""
        self._lease = SoftFileLease(
            self._marker,
            lease_duration=_LEASE_SECONDS,
            heartbeat_interval=_HEARTBEAT_SECONDS,
            thread_local=False,
            mode=0o600 if self._private else 0o644,
        )
        touches: set[int] = set()

        def holder_lives() -> bool:
            with suppress(FileNotFoundError):
                touches.add(self._marker.lstat().st_mtime_ns)
            return len(touches) > 1

        while True:
            try:
                self._lease.acquire(timeout=1.5 * _LEASE_SECONDS, cancel_check=holder_lives)
                return
            except Timeout:
                if holder_lives():
                    raise InputError(
                        f"Another run is writing to {self.path}. Wait for it, or choose another "
                        "folder."
                    ) from None
            # filelock never expires an empty marker, which a kill or a power cut can leave.
            self._marker.unlink(missing_ok=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A hidden folder that only its owner can read. It goes when the block ends."""
        self._check_lease()
        with TemporaryDirectory(prefix=self._partial, dir=self.path) as name:
            yield Path(name)

    def move_in(self, file: Path, name: str) -> None:
        """Give a whole file from a scratch folder its place, in one step."""
        self._check_lease()
        flush_to_disk(file)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self.path / name)

    def _check_lease(self) -> None:
        if self._lease.compromise:
            raise InputError(
                f"This run no longer holds {self.path}: the folder was removed, or another run "
                "took it while this one was suspended. Repeat the command."
            )


def write_private(file: Path, content: Any) -> None:
    """Write a new file that only its owner can read."""
    file.touch(0o600)
    file.write_bytes(content)


def flush_to_disk(path: Path) -> None:
    """Then the system need not cache it, and new text can reuse that memory, which is faster."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
