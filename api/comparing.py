"""Comparing results under different priors."""

from collections.abc import Mapping

import pymc as pm
import xarray as xr

from .analysis.comparison import Comparison, check_comparable, compare
from .analysis.fitted import Fitted, incomplete, kept_model
from .data.errors import InputError
from .data.workers import Workers
from .output import ResultFolder
from .rebuilding import has_named_prior, named_prior_model, recorded_cohort
from .spreading import Scheduler, workers_of

FILES = (
    *(f"comparison_{name}.tsv" for name in Comparison.TABLES),
    "comparison.json",
    "report.html",
)
_SUPPLY = "For a Bayes factor and refits, give the model in `models` (--model FILE.py)."


def compare_priors(
    results: Mapping[str, xr.DataTree],
    *,
    models: Mapping[str, pm.Model] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Comparison:
    """Compare results that different priors gave for the same data. The first is the reference.

    Bayes factors and refits need each result's model. A result from `fit` or `summarize` keeps
    its own. For one from `load`, a named prior is declared again on the data files that it
    records; give any other model in `models`, under the result's name. With `scheduler`, a Dask
    `Client` or its scheduler's address, the refits of all priors run on its workers.
    """
    check_comparable(results)
    given = dict(models or {})
    if unknown := sorted(given.keys() - results.keys()):
        raise InputError(f"`models` names {unknown}, but the results are {list(results)}.")
    kept = {name: model for name in results if (model := kept_model(results[name])) is not None}
    with workers_of(scheduler, Workers(threads, threads)) as workers:
        fitted = {
            name: Fitted.of(name, results[name], model, threads)
            for name, model in (kept | given).items()
            if not incomplete(results[name])
        }
        notes = _rebuild(results, fitted, threads)
        return compare(results, fitted, notes, seed, threads, workers)


def _rebuild(
    results: Mapping[str, xr.DataTree], fitted: dict[str, Fitted], threads: int | None
) -> list[str]:
    """Add the models that can be declared again, and say why the others cannot."""
    reasons = {name: reason for name in results if (reason := incomplete(results[name]))}
    lacking = [name for name in results if name not in fitted and name not in reasons]
    named = [name for name in lacking if has_named_prior(results[name])]
    notes = [f"{name} {why}, so it has no Bayes factor or refits." for name, why in reasons.items()]
    notes += [
        f"{name} has a model of your own, which is not run unasked. {_SUPPLY}"
        for name in lacking
        if name not in named
    ]
    if not named:
        return notes
    try:
        known = [each.target.space.cohort for each in fitted.values()]
        cohort = known[0] if known else recorded_cohort(results.values(), threads)
    except InputError as error:
        return [*notes, f"{error} Without them there are no Bayes factors and no refits."]
    for name in named:
        try:
            model = named_prior_model(results[name], cohort)
            fitted[name] = Fitted.of(name, results[name], model, threads)
        except (InputError, OSError):
            notes.append(f"What {name} records does not give its model back. {_SUPPLY}")
    return notes


def write_comparison(comparison: Comparison, folder: ResultFolder) -> None:
    with folder.staging():
        for name in comparison.TABLES:
            folder.write_table(f"comparison_{name}.tsv", getattr(comparison, name))
        folder.write_json("comparison.json", comparison.to_dict())
