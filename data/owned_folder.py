"""A set of files that replaces an earlier set whole, and never a file of the user's."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from secrets import token_hex

from .errors import InputError
from .held_folder import HeldFolder, flush_to_disk
from .ownership import Digests, is_sealed, is_unchanged, proofs_of, read_record, write_record


class OwnedFolder(HeldFolder):
    """Holds a folder for the length of a `with` block.

    `results` names every file that such a result may have; a name may hold a `*`. `writes` are
    those that this run will write, by default all; a run that gives none names them later, to
    `expect`. `inputs` are what it reads, of which only the paths count.

    An earlier result stays until the new files are whole, and then all of it goes, so that a run
    which fails early costs nothing and two runs' files never mix. A file goes only if the folder's
    record shows that bayesloci wrote it as it is, and it is no input. Any other that is in the way
    is refused on entry, and again when the new files arrive.
    """

    def __init__(
        self,
        path: str | Path,
        results: Sequence[str],
        overwrite: bool = False,
        *,
        writes: Iterable[str] | None = None,
        inputs: Iterable[object] = (),
        label: str = "",
    ) -> None:
        super().__init__(path, label)
        self._results, self._overwrite = results, overwrite
        self._writes = list(results if writes is None else writes)
        self._inputs = [each.expanduser() for each in inputs if isinstance(each, Path)]
        self._record = self.path / f"{self.hidden}.json"
        self._published: set[str] = set()
        self._staged: Path | None = None
        self._known: dict[Path, str] = {}

    def _inspect(self) -> None:
        """Whether --overwrite would help can depend on files that the run has yet to name."""
        self._published.clear()
        if self._writes or not self._has_strangers():
            self.expect(self._writes)
        elif obstacle := self._obstacle(()):
            raise InputError(obstacle)

    def _has_strangers(self) -> bool:
        present = {file for name in self._results for file in self.path.glob(name)}
        return not present <= {self.path / name for name in self._earlier()}

    def expect(self, names: Iterable[str]) -> None:
        """Refuse, before the work that makes them, files that could not be published."""
        if obstacle := self._obstacle(names):
            raise InputError(obstacle)
        if not self._overwrite and (earlier := self._earlier()):
            raise InputError(
                f"{self.path} already holds a result ({min(earlier)}). Choose another folder, or "
                "give --overwrite (overwrite=True in Python) to replace it."
            )

    def _earlier(self) -> Digests:
        """The files of the folder's result that are still there, and what they should hold."""
        recorded = read_record(self._record)
        for name in self._results:
            if name.endswith(".html") and (file := self.path / name).is_file() and is_sealed(file):
                recorded[name] = proofs_of(file)
        return {name: recorded[name] for name in recorded if os.path.lexists(self.path / name)}

    def _obstacle(self, names: Iterable[str]) -> str | None:
        """Why these files cannot take the place of the earlier result, if they cannot."""
        earlier = self._earlier()
        for name in earlier:
            if not any(name == own or fnmatchcase(name, own) for own in self._results):
                return (
                    f"{self.path} holds another command's result ({name}), which this one does not "
                    "replace. Choose another folder."
                )
        faults = [self._fault(name, earlier.get(name)) for name in sorted({*earlier, *names})]
        if not (found := [fault for fault in dict.fromkeys(faults) if fault]):
            return None
        more = f"; and {len(found) - 3:,} more are in the way" if len(found) > 3 else ""
        return (
            f"{'; '.join(found[:3])}{more}. bayesloci replaces only files that it can show it "
            f"wrote, and no input. Move {'them' if found[1:] else 'it'} away, or choose another "
            "folder."
        )

    def _fault(self, name: str, digests: list[str] | None) -> str | None:
        for parent in (self.path / each for each in PurePosixPath(name).parents[:-1]):
            if parent.is_symlink() or (parent.exists() and not parent.is_dir()):
                return f"{parent} is a link or a file, where a folder of results belongs"
        if not os.path.lexists(file := self.path / name):
            return None
        if file.exists() and any(each.exists() and each.samefile(file) for each in self._inputs):
            return f"{file} is an input of this run"
        if digests is None:
            return f"{file} is not in the folder's record of results"
        if file.is_symlink() or not file.is_file() or not is_unchanged(file, digests):
            return f"{file} has changed since bayesloci wrote it"
        return None

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder, whose files become results together if the block ends without error.

        Whatever is written within the block, by any method, waits for its end.
        """
        if self._staged:
            yield self._staged
            return
        with self.scratch() as scratch:
            self._staged = staged = scratch / "files"
            staged.mkdir()
            try:
                yield staged
            finally:
                self._staged = None
            with ThreadPoolExecutor(1) as pool:  # Ctrl-C interrupts only the main thread.
                pool.submit(self._publish, staged).result()

    def note_digest(self, file: Path, digest: str) -> None:
        """Spare a large staged file a second reading."""
        self._known[file] = digest

    def _publish(self, staged: Path) -> None:
        """The summary leaves first and arrives last, so wherever it is, its whole result is.

        Meanwhile the record lists both sets, so a kill leaves no file that it cannot show.
        """
        new: Digests = {}
        for file in filter(Path.is_file, staged.rglob("*")):
            flush_to_disk(file)
            new[file.relative_to(staged).as_posix()] = proofs_of(file, self._known.pop(file, None))
        if obstacle := self._obstacle(new):
            write_record(staged / self._record.name, new)
            kept = staged.rename(self.path / f"new-result-{token_hex(4)}")
            raise InputError(f"{obstacle} The new result is whole, in {kept}.")
        earlier = self._earlier()
        both = {name: earlier.get(name, []) + new.get(name, []) for name in earlier | new}
        self._set_record(staged.parent, both)
        for name in sorted(earlier.keys() - self._published, key=_is_summary, reverse=True):
            self._remove(name)
            del earlier[name]
        for name in sorted(new, key=_is_summary):
            self.move_in(staged / name, name)
        self._published |= new.keys()
        self._set_record(staged.parent, earlier | new)

    def _set_record(self, scratch: Path, digests: Digests) -> None:
        write_record(draft := scratch / self._record.name, digests)
        self.move_in(draft, draft.name)

    def _remove(self, name: str) -> None:
        (file := self.path / name).unlink(missing_ok=True)
        if file.parent != self.path:
            with suppress(OSError):  # It holds other files.
                file.parent.rmdir()


def _is_summary(name: str) -> bool:
    return PurePosixPath(name).name == "summary.json"
