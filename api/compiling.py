"""Compiling ahead of time, so that no later run has to."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .caches import is_writable
from .data.errors import InputError
from .models.graph_cache import copy_graphs, graph_folders


def compile() -> None:
    """Compile what every kind of analysis needs, as `bayesloci compile` does. It takes minutes.

    The code goes into the installation, or into `NUMBA_CACHE_DIR`. Any user who can read it there
    then uses it, on processors of the same kind.
    """
    target = next(filter(is_writable, (folder.absolute() for folder in graph_folders())), None)
    if target is None:
        raise InputError(
            f"The installation in {Path(__file__).parent} is read-only. Compile as its owner, or "
            "set NUMBA_CACHE_DIR to a folder of your own, for this command and for later ones."
        )
    # A new process with an empty cache of graphs shows all that a run needs, and nothing else.
    with TemporaryDirectory(prefix="bayesloci-") as scratch:
        flags = f"{os.environ.get('PYTENSOR_FLAGS', '')},base_compiledir={shlex.quote(scratch)}"
        rehearsal = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.rehearsal", scratch],
            env=os.environ | {"PYTENSOR_FLAGS": flags},
        )
        if rehearsal.returncode:
            raise ChildProcessError(f"Compiling failed, with exit code {rehearsal.returncode}.")
        copy_graphs(Path(scratch, "numba"), target, replace=True)
