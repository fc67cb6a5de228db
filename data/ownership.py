"""How bayesloci shows that it wrote a file, and that nobody has changed it since.

A folder's record lists digests of its files. A report, which can lie anywhere, ends with its own.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from xxhash import xxh3_128

type Digests = dict[str, list[str]]  # While a file is being replaced, it may have either of two.

new_digest = xxh3_128
_SEAL = "<!-- bayesloci {} -->\n"
_SEAL_BYTES = len(_SEAL.format(new_digest().hexdigest()))
_LARGE_BYTES = 2**24


def file_digest(path: Path) -> str:
    """A large file is read again only if the system says that it has changed."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return _read_digest(path)
    return _kept_digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, new_digest).hexdigest()  # type: ignore[arg-type]


@lru_cache(maxsize=4096)
def _kept_digest(path: Path, *status: int) -> str:
    return _read_digest(path)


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
