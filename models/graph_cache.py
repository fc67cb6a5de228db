"""PyTensor's compiled graphs, on their way into an installation and out of it.

PyTensor reads only the cache that it writes, so each user's cache gets a copy.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import pytensor

from ..data.compiled import ready_folders


def graph_folders() -> list[Path]:
    """Where `bayesloci compile` may have left graphs. They serve one version of PyTensor."""
    return [folder / f"pytensor-{pytensor.__version__}" for folder in ready_folders(__file__)]


def own_graphs() -> Path:
    return pytensor.config.base_compiledir / "numba"


def prepare_graph_cache() -> None:
    # Without this folder, PyTensor leaves the source of each graph in TMPDIR for ever.
    if not pytensor.config.generated_src_dir:
        pytensor.config.generated_src_dir = str(pytensor.config.base_compiledir / "source")
    for folder in graph_folders():
        with suppress(OSError):  # Then PyTensor compiles them again.
            copy_graphs(folder, own_graphs(), replace=False)


def copy_graphs(source: Path, target: Path, replace: bool) -> None:
    """An index names its files of code, so it arrives after them."""
    for index in source.glob("*.nbi"):
        if replace or not (target / index.name).exists():
            target.mkdir(parents=True, exist_ok=True)
            for file in (*source.glob(f"{index.stem}.*.nbc"), index):
                draft = shutil.copyfile(file, target / f"{token_hex(8)}.tmp")
                draft.replace(target / file.name)
