"""A user's model, from a Python file."""

import runpy
import traceback
from pathlib import Path

import numpy as np
import pymc as pm

from .data.errors import InputError
from .data.fingerprints import fingerprints
from .data.outliers import heavy_tails, is_guarded
from .data.population import Population
from .samplers.graph import checked_declaration


def read_model(path: Path, cohort: Population, keep_outliers: bool = False) -> pm.Model:
    """Run the file, and call its `model` on what `guard_outliers` returned."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        function = runpy.run_path(str(path)).get("model")
        model = function(cohort) if callable(function) else None
        declared = checked_declaration(model) if isinstance(model, pm.Model) else None
    except Exception as error:
        raise InputError(_located(path, error)) from error
    if declared is None:
        raise InputError(f"{path} must define a function `model(cohort)` that returns a pm.Model.")
    if fingerprints(declared.space.cohort)["genotypes"] != fingerprints(cohort)["genotypes"]:
        raise InputError(f"{path} must give `Loci` the cohort that `model(cohort)` receives.")
    if not keep_outliers:
        _check_own_trait(path, cohort, declared.space.cohort)
    return model


def _check_own_trait(path: Path, given: Population, declared: Population) -> None:
    """A file may transform the trait, but neither behind the guard's back nor from its ranks."""
    if np.array_equal(given.trait, declared.trait):
        return
    if is_guarded(given.notes):
        raise InputError(
            f"{path} changes the trait, which was already rank-normalised for its long tail. "
            "Give --keep-outliers, so that `model(cohort)` receives the values as they were read."
        )
    if fault := heavy_tails(declared):
        raise InputError(
            f"The trait that {path} declares {fault}, which could create false findings. Give "
            "`Loci` the result of `guard_outliers`, or accept that with --keep-outliers."
        )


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
