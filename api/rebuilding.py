"""The models of results that were read from files.

Only the named priors are rebuilt, from their recorded settings. No code that a result names is run.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from inspect import signature
from pathlib import Path
from typing import Any

import pymc as pm
import xarray as xr

from .analysis.results import summary
from .cross_options import CrossOptions
from .data.cohort import Cohort
from .data.cross import Cross
from .data.errors import InputError
from .data.fingerprints import fingerprints
from .data.outliers import is_guarded
from .data_options import DataOptions
from .model_file import read_model
from .models.elicited import Settings
from .models.loci import DEFAULT_SLOTS
from .models.priors import PRIORS, named_model
from .models.shriner import shriner


def recorded_cohort(results: Iterable[xr.DataTree], threads: int | None) -> Cohort | Cross:
    """Read the data again, from the first record of the files that still gives the same data."""
    problem = "no result records which files they came from"
    for found in map(summary, results):
        if "inputs" not in found:
            continue
        inputs = found["inputs"]
        if not is_guarded(found["data"]["notes"]):  # The trait is wanted as it was fitted.
            inputs |= {"keep_outliers": True}
        data, cross = (_options(kind, inputs) for kind in (DataOptions, CrossOptions))
        try:
            cohort = cross.read(data) if cross.cross else data.cohort(threads)
        except (InputError, OSError) as error:
            problem = str(error).rstrip(".")
            continue
        if fingerprints(cohort) == found["fingerprints"]:
            return cohort
        problem = f"{cross.cross or data.path}, or a table read with it, has changed since the fit"
    raise InputError(f"The data cannot be read again: {problem}.")


def _options(kind: Any, inputs: Mapping[str, Any]) -> Any:
    return kind(
        **{field.name: inputs[field.name] for field in fields(kind) if field.name in inputs}
    )


def has_named_prior(result: xr.DataTree) -> bool:
    """Whether the result's settings are enough to declare its model."""
    found = summary(result)
    named = found["prior"]["name"] in (*PRIORS, shriner.__name__)
    return named and "model" not in found.get("inputs", ())


def named_prior_model(result: xr.DataTree, cohort: Cohort | Cross) -> pm.Model:
    found, slots = summary(result), max(DEFAULT_SLOTS, result["slots"].sizes["slot"])
    if isinstance(cohort, Cross):
        wanted = signature(shriner).parameters.keys() & found["settings"].keys()
        settings: dict[str, Any] = {key: found["settings"][key] for key in wanted}
        settings["slots"] = slots
        return shriner(cohort, **settings)
    name = found["prior"]["name"]
    recorded = found.get("inputs", {}) | found["prior"]["hyperparameters"] | found["settings"]
    recorded["annotations"] = found.get("inputs", {}).get("annotations")
    recorded["slots"] = slots
    wanted = {*Settings._fields, *signature(PRIORS[name]).parameters} & recorded.keys()
    return named_model(cohort, name, **{argument: recorded[argument] for argument in wanted})


def models_from_files(
    results: Mapping[str, xr.DataTree], files: list[Path], threads: int | None
) -> dict[str, pm.Model]:
    """Run the files that the user gave: one for each result that has no named prior."""
    names = [name for name, result in results.items() if not has_named_prior(result)]
    if len(files) != len(names):
        raise InputError(
            f"Give --model once for each result that has a model of your own, in their order "
            f"({', '.join(names) or 'there is none'}), not {len(files)} times."
        )
    cohort = recorded_cohort(results.values(), threads)
    chosen = zip(names, files, strict=True)
    return {name: read_model(file, cohort, keep_outliers=True) for name, file in chosen}
