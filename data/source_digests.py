"""A digest of a module's source that changes with any module of its package that it relies on."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any, NamedTuple

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class _Module(NamedTuple):
    source: bytes
    imported: list[str]


@cache
def source_digest(module: str) -> str:
    reached, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _read(name).imported
    return hashlib.sha256(b"".join(_read(name).source for name in sorted(reached))).hexdigest()


@cache
def _read(module: str) -> _Module:
    spec: Any = find_spec(module)
    source, top = Path(spec.origin).read_bytes(), module.partition(".")[0]
    imported = []
    for statement in _imports(ast.parse(source)):
        names = [alias.name for alias in statement.names]
        if isinstance(statement, ast.Import):
            imported += [name for name in names if name.partition(".")[0] == top]
            continue
        origin = resolve_name("." * statement.level + (statement.module or ""), spec.parent)
        if origin.partition(".")[0] == top:
            imported += [origin, *_submodules(origin, names)]
    return _Module(source, imported)


def _imports(block: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """At any depth, but for those that only a type checker makes."""
    if isinstance(block, ast.Import | ast.ImportFrom):
        yield block
    typing_only = isinstance(block, ast.If) and getattr(block.test, "id", "") == "TYPE_CHECKING"
    for field in ("orelse",) if typing_only else _BLOCKS:
        for statement in getattr(block, field, ()):
            yield from _imports(statement)


def _submodules(origin: str, names: list[str]) -> list[str]:
    if getattr(find_spec(origin), "submodule_search_locations", None) is None:
        return []
    return [f"{origin}.{name}" for name in names if find_spec(f"{origin}.{name}")]
