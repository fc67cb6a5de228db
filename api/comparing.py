"""Comparing results under different priors."""

from collections.abc import Mapping

import pymc as pm
import xarray as xr

from .analysis.comparison import Comparison, check_comparable, compare
from .analysis.fitted import kept_model
from .data.errors import InputError
from .output import ResultFolder

FILES = (*(f"comparison_{name}.tsv" for name in Comparison.TABLES), "comparison.json")


def compare_priors(
    results: Mapping[str, xr.DataTree],
    *,
    models: Mapping[str, pm.Model] | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Comparison:
    """Compare results that different priors gave for the same data. The first is the reference.

    Bayes factors and refits need each result's model. A result from `fit` or `summarize` keeps
    its own. For one from `load`, give it in `models`.
    """
    check_comparable(results)
    given = dict(models or {})
    if unknown := sorted(given.keys() - results.keys()):
        raise InputError(f"`models` names {unknown}, but the results are {list(results)}.")
    kept = {name: model for name in results if (model := kept_model(results[name])) is not None}
    return compare(results, kept | given, seed, threads)


def write_comparison(comparison: Comparison, folder: ResultFolder) -> None:
    with folder.staging():
        for name in comparison.TABLES:
            folder.write_table(f"comparison_{name}.tsv", getattr(comparison, name))
        folder.write_json("comparison.json", comparison.to_dict())
