"""A change to anything that a kernel's module imports gives the kernel another name."""

import pytest

from bayesloci.data import source_digests
from bayesloci.data.source_digests import source_digest


@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("from ..data.limits import MOST", True),
        ("from ..data import limits", True),
        ("from ..data import (\n    other,\n    limits as bounds,\n)", True),
        ("from {}.data import limits", True),
        ("from {}.data.limits import MOST", True),
        ("import os, {}.data.limits", True),
        ("from . import between", True),
        ("try:\n    pass\nexcept OSError:\n    from ..data import limits", True),
        ("def most():\n    from ..data.limits import MOST", True),
        ("if TYPE_CHECKING:\n    from ..data import limits", False),
        ("from ..data import other", False),
    ],
)
def test_every_form_of_import_counts(tmp_path, monkeypatch, statement, counts):
    (package := tmp_path / tmp_path.name).mkdir()
    files = dict.fromkeys(["__init__", "data/__init__", "data/other", "moves/__init__"], "")
    files["moves/between"] = "from . import kernels\nfrom ..data import limits"
    files["moves/kernels"] = statement.format(package.name)
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for most in (1, 2):
        for name, source in (files | {"data/limits": f"MOST = {most}"}).items():
            (package / name).parent.mkdir(exist_ok=True)
            (package / f"{name}.py").write_text(source)
        digests.add(source_digest(f"{package.name}.moves.kernels"))
        source_digest.cache_clear()
        source_digests._read.cache_clear()
    assert len(digests) == 1 + counts
