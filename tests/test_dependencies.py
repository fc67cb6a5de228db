"""pyproject.toml declares what the source imports, and nothing else."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
BACKENDS = {"h5netcdf", "h5py"}  # xarray imports them, for `engine="h5netcdf"`.


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=name, level=0):
                yield name
            case ast.Call(func=ast.Name("library"), args=[ast.Constant(name), _]):
                yield name


def test_the_declared_libraries_are_the_imported_ones():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, folders = settings["project"], settings["tool"]["setuptools"]["package-dir"].values()
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    requirements = [each for group in (project["dependencies"], *extras) for each in group]
    assert all(">=" in each for each in requirements)
    declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in requirements}
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    imported = {name.partition(".")[0] for file in files for name in imported_by(file)}
    assert imported - sys.stdlib_module_names == declared - BACKENDS
