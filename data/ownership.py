"""How bayesloci shows that it wrote a file, and that nobody has changed it since.

A folder's record lists digests of its files. A report, which can lie anywhere, ends with its own.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from xxhash import xxh3_128

type Digests = dict[str, list[str]]  # By name. A file that is being replaced has old and new.

new_digest = xxh3_128
_SEAL = "<!-- bayesloci {} -->\n"
_SEAL_BYTES = len(_SEAL.format(new_digest().hexdigest()))
_LARGE_BYTES = 2**24


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, new_digest).hexdigest()  # type: ignore[arg-type]


def proofs_of(path: Path, digest: str | None = None) -> list[str]:
    """A file's digest. A large one is known by its size and time too, which spares reading it."""
    large = path.stat().st_size >= _LARGE_BYTES
    return [digest or file_digest(path), *[_stamp(path)] * large]


def is_unchanged(path: Path, proofs: list[str]) -> bool:
    return _stamp(path) in proofs or file_digest(path) in proofs


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def read_record(path: Path) -> Digests:
    """A record that is missing or damaged shows nothing, and nor do names that leave its folder."""
    try:
        files = json.loads(path.read_bytes())["files"]
        return {name: list(found) for name, found in files.items() if _stays_inside(name)}
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


def write_record(path: Path, digests: Mapping[str, list[str]]) -> None:
    path.write_text(json.dumps({"files": digests}, indent=2) + "\n", "utf-8")


def sealed(html: str) -> bytes:
    content = html.encode()
    return content + _seal_of(content)


def is_sealed(path: Path) -> bool:
    content = path.read_bytes()
    return content[-_SEAL_BYTES:] == _seal_of(content[:-_SEAL_BYTES])


def _seal_of(content: bytes) -> bytes:
    return _SEAL.format(new_digest(content).hexdigest()).encode()
