"""A user's model, from a Python file."""

import runpy
import traceback
from pathlib import Path

import pymc as pm

from .data.errors import InputError
from .data.fingerprints import fingerprints
from .data.population import Population
from .samplers.graph import find_declaration


def read_model(path: Path, cohort: Population) -> pm.Model:
    """Run the file, and call its function `model` on the cohort."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        function = runpy.run_path(str(path)).get("model")
        model = function(cohort) if callable(function) else None
        declared = find_declaration(model) if isinstance(model, pm.Model) else None
    except Exception as error:
        raise InputError(_located(path, error)) from error
    if declared is None:
        raise InputError(f"{path} must define a function `model(cohort)` that returns a pm.Model.")
    if fingerprints(declared.space.cohort)["genotypes"] != fingerprints(cohort)["genotypes"]:
        raise InputError(f"{path} must give `Loci` the cohort that `model(cohort)` receives.")
    return model


def _located(path: Path, error: Exception) -> str:
    """The error, at the last line of the user's file that it passed through."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    frames = [at for at in traceback.extract_tb(error.__traceback__) if at.filename == str(path)]
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    message = kind + str(error).strip().split("\n")[0]
    if not frames:
        return f"{path}: {message}"
    return f"{path}, line {frames[-1].lineno}: {message}\n    {frames[-1].line}"
