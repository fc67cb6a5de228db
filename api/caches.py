"""Where libraries keep what they compile, when the installation or the home is read-only.

It imports nothing heavy, because it must act before they are imported.
"""

import atexit
import os
import shutil
from pathlib import Path
from tempfile import mkdtemp


def replace_unwritable_home() -> None:
    """PyTensor fails without a writable cache, and matplotlib complains. Give them a private one.

    A folder that the user has chosen for either still comes first.
    """
    if is_writable(Path(os.path.expanduser("~/.pytensor"))):  # noqa: PTH111  It never raises.
        return
    folder = Path(mkdtemp(prefix="bayesloci-"))
    atexit.register(_remove, folder, os.getpid())
    (settings := folder / "pytensorrc").write_text(
        f"[global]\nbase_compiledir = {str(folder).replace('%', '%%')}\n"
    )
    own = os.environ.get("PYTENSORRC", "~/.pytensorrc")
    os.environ["PYTENSORRC"] = f"{settings}{os.pathsep}{own}"  # The later file prevails.
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
    os.environ.setdefault("HOME", str(folder))


def _remove(folder: Path, creator: int) -> None:
    if os.getpid() == creator:  # A forked child must not take it from its parent.
        shutil.rmtree(folder, ignore_errors=True)


def is_writable(folder: Path) -> bool:
    """Whether a folder can be written, or else made."""
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    return folder.is_absolute() and os.access(nearest, os.W_OK | os.X_OK)
