"""Nested records and arrays as files that hold only data, each named by its content's hash.

An array that has not changed keeps its name, so it is written once however often it is saved.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_128_hexdigest

from .data.held_folder import write_private

SUFFIX = ".part"
_OWN_FILE_BYTES = 2**16


def is_intact(file: Path) -> bool:
    """Whether a file's name is its content's hash, which also shows that a `Writer` wrote it."""
    return file.is_file() and _name_of(file.read_bytes()) == file.name


def _name_of(content: Any) -> str:
    return xxh3_128_hexdigest(content) + SUFFIX


def _fields_of(kind: type) -> list[str] | None:
    """The fields of a dataclass or NamedTuple."""
    if is_dataclass(kind):
        return [field.name for field in fields(kind)]
    return list(kind._fields) if hasattr(kind, "_fields") else None


def record_kinds(value: Any) -> Iterator[type]:
    """The classes of the records in a value, at any depth."""
    if (names := _fields_of(type(value))) is not None:
        yield type(value)
        value = [getattr(value, name) for name in names]
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from record_kinds(item)


class Writer:
    """Writes to `scratch` the files that `folder` lacks. `names` lists all that it relies on."""

    def __init__(self, folder: Path, scratch: Path, kinds: Mapping[str, type]) -> None:
        self._folder, self._scratch, self._kinds = folder, scratch, kinds
        self.names: list[str] = []

    def write(self, value: Any) -> str:
        return self._keep(json.dumps(self._encoded(value)).encode())

    def _keep(self, content: Any) -> str:
        name = _name_of(content)
        if not is_intact(self._folder / name):
            write_private(self._scratch / name, content)
        self.names.append(name)
        return name

    def _encoded(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            raw = np.ravel(value).view(np.uint8).data
            large = raw.nbytes >= _OWN_FILE_BYTES
            content = {"file": self._keep(raw)} if large else {"base64": b64encode(raw).decode()}
            shape = value.shape if isinstance(value, np.ndarray) else None
            return {"array": value.dtype.str, "shape": shape, **content}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        kind = type(value)
        if self._kinds.get(kind.__name__) is kind:
            items = {name: self._encoded(getattr(value, name)) for name in _fields_of(kind) or ()}
            return {"record": kind.__name__, "fields": items}
        if kind is dict:
            return {"dict": self._encoded(list(value.items()))}
        if kind in (list, tuple):
            return {kind.__name__: [self._encoded(item) for item in value]}
        if isinstance(value, np.dtype):
            return {"dtype": value.str}
        raise TypeError(f"A checkpoint cannot hold a {kind.__name__}.")


class Reader:
    """Builds only the records in `kinds`. A damaged or foreign file raises ValueError."""

    def __init__(self, folder: Path, kinds: Mapping[str, type]) -> None:
        self._folder, self._kinds = folder, kinds

    def read(self, name: str) -> Any:
        return self._decoded(json.loads(self._content(name)))

    def _content(self, name: str) -> bytes:
        content = (self._folder / name).read_bytes()
        if _name_of(content) != name:
            raise ValueError(f"{name} has been altered")
        return content

    def _decoded(self, stored: Any) -> Any:
        match stored:
            case {"array": dtype, "shape": shape}:
                own_file = "file" in stored
                raw = self._content(stored["file"]) if own_file else b64decode(stored["base64"])
                values = np.frombuffer(raw, dtype).copy()
                return values[0] if shape is None else values.reshape(shape)
            case {"record": name, "fields": items}:
                return self._record(name, {key: self._decoded(items[key]) for key in items})
            case {"dict": items}:
                return dict(self._decoded(items))
            case {"list": items}:
                return list(map(self._decoded, items))
            case {"tuple": items}:
                return tuple(map(self._decoded, items))
            case {"dtype": name}:
                return np.dtype(name)
        return stored

    def _record(self, name: str, values: dict[str, Any]) -> Any:
        kind = self._kinds.get(name)
        if kind is None or _fields_of(kind) != list(values):
            raise ValueError(f"its {name} is that of another version")
        return kind(**values)
