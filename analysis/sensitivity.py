"""Power-scaling sensitivity (Kallioinen et al. 2024), through ArviZ."""

import warnings

import arviz_stats as azs
import numpy as np
import polars as pl
import xarray as xr

QUANTITIES = ("heritability", "heritability_dominance", "model_size")
_THRESHOLD = 0.05
_SCHEMA = {
    "quantity": pl.String,
    "prior_sensitivity": pl.Float64,
    "likelihood_sensitivity": pl.Float64,
    "most_sensitive_to": pl.String,
    "diagnosis": pl.String,
}


def power_scaling(result: xr.DataTree) -> xr.DataTree:
    """The result with the whole trait's `log_likelihood` at every draw, for ArviZ's power scaling.

    A result's own is pointwise, so a large result has it for only some draws, or for none.
    A binary or ordinal trait has none at every draw, so only its priors can be scaled.
    """
    groups = {
        "posterior": result["posterior"].to_dataset().drop_vars("loci"),
        "log_prior": result["log_prior"].to_dataset(),
    }
    if "log_likelihood" in result["slots"]:
        groups["log_likelihood"] = xr.Dataset({"trait": result["slots"]["log_likelihood"]})
    return xr.DataTree.from_dict(groups)


def sensitivity_table(result: xr.DataTree) -> pl.DataFrame:
    """How far the posterior moves as the priors, or the likelihood, are raised to a power."""
    view = power_scaling(result)
    # What never varies, or only by rounding, such as dominance under type A, cannot move.
    drawn = view["posterior"].data_vars
    names = [name for name in QUANTITIES if name in drawn and np.ptp(drawn[name].to_numpy()) > 1e-6]
    if not names:
        return pl.DataFrame(schema=_SCHEMA)
    likelihood = _psense(view, names, "likelihood") if "log_likelihood" in view.children else {}
    prior = _to_prior(view, names, None)
    parts = {str(part): _to_prior(view, names, str(part)) for part in view["log_prior"].data_vars}
    rows = [
        (
            name,
            prior[name],
            likelihood.get(name),
            max((by_name[name], part) for part, by_name in parts.items())[1],
            _diagnosis(prior[name], likelihood.get(name)),
        )
        for name in names
    ]
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _to_prior(view: xr.DataTree, names: list[str], part: str | None) -> dict[str, float]:
    # ArviZ fits a tail to the weights, and refuses the ties that a prior on a count gives them.
    log_prior = view["log_prior"].to_dataset()
    total = (log_prior if part is None else log_prior[[part]]).to_dataarray().sum("variable")
    untied = total + np.random.default_rng(0).uniform(0, 1e-6, total.shape)
    groups = {"posterior": view["posterior"], "log_prior": untied.to_dataset(name="prior")}
    return _psense(xr.DataTree.from_dict(groups), names, "prior")


def _psense(view: xr.DataTree, names: list[str], group: str) -> dict[str, float]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated")  # ArviZ's own use of it
        found = azs.psense(view, names, group=group)
    return {name: float(found[name]) for name in names}


def _diagnosis(prior: float, likelihood: float | None) -> str:
    if prior < _THRESHOLD:
        return "insensitive to the prior"
    if likelihood is None:
        return "sensitive to the prior"
    if likelihood < _THRESHOLD:
        return "strong prior or weak likelihood"
    return "prior and data both matter, and may conflict"
