"""Commands run from a read-only installation and home, use its caches, and leave no litter."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesloci as bl

ROOT = Path(__file__).parents[1]
# Root ignores modes, unless it gives up that right.
MORTAL = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)
PROGRAM = """
import sys
from bayesloci.cli import main
from numba.core.event import install_recorder

with install_recorder("numba:compile") as compiled:
    try:
        main()
    finally:
        found = (event.data["dispatcher"].py_func for _, event in compiled.buffer)
        ours = (each for each in found if not str(each.__module__).startswith("numba."))
        print("Compiled:", *{each.__name__ for each in ours})
"""
SHORT = "--draws 20 --tune 20"

pytestmark = pytest.mark.skipif(bool(MORTAL) and not shutil.which("setpriv"), reason="No setpriv.")


def kernels():
    sources = (file.read_text() for file in ROOT.glob("[a-z]*/**/*.py"))
    return {name for source in sources for name in re.findall(r"@kernel\ndef (\w+)", source)}


class Installation:
    def __init__(self, folder, *left_out):
        self.site, self.home, self.work = (folder / name for name in ("site", "home", "work"))
        self.temporary = folder / "temporary"
        ignore = shutil.ignore_patterns(*left_out)
        shutil.copytree(ROOT / "api", self.site / "bayesloci", ignore=ignore)
        for name in ("data", "models", "samplers", "analysis"):
            shutil.copytree(ROOT / name, self.site / "bayesloci" / name, ignore=ignore)
        for each in (self.home, self.work, self.temporary):
            each.mkdir()

    def lock(self):
        shutil.rmtree(self.home)
        self.home.mkdir(0o555)
        for folder, *_ in self.site.walk():
            folder.chmod(0o555)

    def run(self, words, code=0):
        """The names of the functions that a command compiled."""
        places = {"HOME": self.home, "TMPDIR": self.temporary, "PYTHONPATH": self.site}
        done = subprocess.run(
            [*MORTAL, sys.executable, "-c", PROGRAM, *words.split()],
            cwd=self.work,
            env={name: os.environ.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH")} | places,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        assert "Matplotlib" not in done.stderr and not list(self.temporary.iterdir())
        return set(done.stdout.rpartition("Compiled:")[2].split())


def test_kernels_are_read_from_a_read_only_installation(tmp_path):
    bl.simulate(50, 50, loci=1)  # Now the checkout has these kernels, but perhaps not the next.
    installation = Installation(tmp_path, "*hide_calls*")
    installation.lock()
    compiled = installation.run(
        "simulate --samples 50 --variants 50 --loci 1 --missing 0.1 --out s"
    )
    assert "hide_calls" in compiled and not compiled & {"_fill", "count_calls"}
    installation.run("compile", code=2)


@pytest.mark.slow
def test_a_fit_leaves_no_temporary_files(tmp_path):
    installation = Installation(tmp_path)
    bl.simulate(100, 100, loci=1, prefix=installation.work / "c")
    installation.run(f"fit --bfile c {SHORT} --out f")
    hidden = [file.name for file in (installation.work / "f").rglob(".*")]
    assert hidden == [".bayesloci.json"]


@pytest.mark.slow
def test_after_compile_nothing_is_compiled_again(tmp_path):
    installation = Installation(tmp_path, "*.nbi", "*.nbc")
    installation.run("compile")
    installation.lock()
    cohort = "--bfile s/cohort --covar s/cohort.covar"
    for words in (
        "simulate --samples 410 --variants 2500 --covariates 3 --missing 0.01 --out s",
        "simulate --cross-type f2 --pairs 1 --environments 1 --out s",
        f"scan {cohort} --permutations 3 --out scanned",
        f"fit {cohort} {SHORT} --out a",
        f"fit {cohort} {SHORT} --prior peltola --expected-loci 7 --out b",
        "compare a b --out compared",
        f"predict a {cohort} --out predicted",
        f"fit --cross s/cross.csv --pheno-name trait --epistasis --environment E1 {SHORT} --out x",
    ):
        assert not installation.run(words), words

    samples = bl.read_plink(installation.work / "s/cohort")
    cases = samples.samples.with_columns(case=(samples.trait > 0) * 1)
    cases.write_csv(installation.work / "cases.csv")
    compiled = installation.run(
        f"fit {cohort} --pheno cases.csv --structure polygenic {SHORT} --out c"
    )
    assert not compiled & kernels()  # Its small graph depends on the number of samples.
