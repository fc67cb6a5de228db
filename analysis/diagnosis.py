"""How far a result's draws can be trusted, in tables and in words."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import xarray as xr

from .convergence import MAX_RHAT, MIN_ESS, Verdict, scalar_figures
from .crosses.intervals import declared_intervals
from .results import as_frame, check_tables, is_cross, summary

_SELDOM_ACCEPTED = 0.005
_SUFFIX = "_acceptance"


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What `diagnose` finds.

    Attributes
    ----------
    problems
        Why the run has not converged, and what to do. Empty if it has.
    advice
        What else deserves a look, though the verdict does not rest on it.
    scalars
        `quantity`, `mean`, its Monte Carlo `error`, `rhat`, `ess_bulk` and `ess_tail`.
    regions, variants
        Each one that any draw includes, largest error first: its `name` or `variant_id`, the
        `probability` (a variant's `pip`), `error`, `rhat`, `ess`, and `chain_0`, `chain_1`... with
        the share of each chain's draws. A cross has named windows of 20 cM and of 5 cM instead.
    intervals
        A cross's declared intervals, with the columns of `regions`. None for a cohort.
    moves
        `move`, its `acceptance`, and that of each chain.
    """

    converged: bool
    problems: tuple[str, ...]
    advice: tuple[str, ...]
    scalars: pl.DataFrame
    regions: pl.DataFrame
    variants: pl.DataFrame
    intervals: pl.DataFrame | None
    moves: pl.DataFrame

    def __repr__(self) -> str:
        verdict = "Converged." if self.converged else "Not converged."
        return "\n".join([verdict, *(f"- {line}" for line in self.problems + self.advice)])


def diagnose(result: xr.DataTree) -> Diagnosis:
    """Whether a fit has converged, the figures behind that, and advice. Print it to read them."""
    check_tables(result)
    found = summary(result)
    scalars, moves = _scalars(result), _moves(result)
    advice = _how_much_longer(found) + _slow_scalars(found, scalars)
    advice += _seldom_accepted(found, moves)
    return Diagnosis(
        found["converged"],
        tuple(found["convergence"]["problems"]),
        tuple(advice),
        scalars,
        _probabilities(result, "region", "name", "probability"),
        _probabilities(result, "variant", "variant_id", "pip"),
        _intervals(result) if is_cross(result) else None,
        moves,
    )


def chain_group(verdict: Verdict) -> xr.Dataset:
    """Each chain's probabilities of the regions and variants that any draw includes."""
    group = xr.Dataset(coords={"chain": np.arange(verdict.chains)})
    for kind, figures in (("region", verdict.regions), ("variant", verdict.variants)):
        visited = np.flatnonzero(figures.chain_probability.any(axis=1))
        values = figures.chain_probability[visited].astype(np.float32)
        group[f"{kind}s"] = xr.DataArray(values, {kind: visited, "chain": group["chain"]})
    return group


def _by_chain(values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"chain_{chain}": column for chain, column in enumerate(values.T)}


def _probabilities(result: xr.DataTree, kind: str, name: str, estimate: str) -> pl.DataFrame:
    chains = result["chain_probability"][f"{kind}s"]
    group = f"{kind}s"
    if is_cross(result):
        group, name, estimate = f"{kind}_windows", "name", "probability"
    figures = {figure: pl.col(f"{estimate}_{figure}") for figure in ("error", "rhat", "ess")}
    return (
        as_frame(result[group])[chains[kind].to_numpy()]
        .select(name, estimate, **figures)
        .hstack(pl.DataFrame(_by_chain(chains.to_numpy())))
        .sort("error", descending=True, maintain_order=True)
    )


def _intervals(result: xr.DataTree) -> pl.DataFrame:
    intervals = declared_intervals([result])
    figures = intervals.precision(result)
    return intervals.places.select(
        "name",
        probability=figures.chain_probability.mean(axis=1),
        **{figure: getattr(figures, figure) for figure in ("error", "rhat", "ess")},
        **_by_chain(figures.chain_probability),
    ).sort("error", descending=True, maintain_order=True)


def _scalars(result: xr.DataTree) -> pl.DataFrame:
    rows = []
    for name, variable in result["posterior"].data_vars.items():
        values = variable.transpose("chain", "draw", ...).to_numpy().astype(float)
        for index in np.ndindex(values.shape[2:]):
            labels = [
                str(variable[dim].values[at])
                for dim, at in zip(variable.dims[2:], index, strict=True)
            ]
            trace = values[:, :, *index]
            rows.append(
                {
                    "quantity": f"{name}[{', '.join(labels)}]" if labels else name,
                    "mean": trace.mean(),
                    **scalar_figures(trace)._asdict(),
                }
            )
    return pl.DataFrame(rows).fill_nan(None)


def _moves(result: xr.DataTree) -> pl.DataFrame:
    statistics = result["sample_stats"].data_vars if "sample_stats" in result.children else {}
    names = [str(name) for name in statistics if str(name).endswith(_SUFFIX)]
    rates = np.reshape(
        [statistics[name].mean("draw") for name in names],
        (len(names), result["posterior"].sizes["chain"]),
    )
    moves = pl.Series([name.removesuffix(_SUFFIX) for name in names], dtype=pl.String)
    return pl.DataFrame({"move": moves, "acceptance": rates.mean(axis=1), **_by_chain(rates)})


def _how_much_longer(found: dict) -> list[str]:
    run, stride = found["convergence"], found["settings"].get("thinning", 1)
    if run["shortfall"] <= 1 or run.get("faults"):
        return []
    wanted = float(f"{1.2 * run['shortfall'] * run['draws'] * stride:.2g}")
    cure = "raise `time_limit`" if found["settings"].get("timed_out") else "leave `draws` out"
    return [
        f"If the chains are slow and not stuck, each needs about {wanted:,.0f} draws or more. "
        f"To run until they converge, {cure}."
    ]


def _slow_scalars(found: dict, scalars: pl.DataFrame) -> list[str]:
    """Without the elements' labels, which may be samples' names: the report repeats this."""
    slow = (
        scalars.with_columns(pl.col("quantity").str.replace(r"(?s)\[.*", ""))
        .filter(
            (pl.col("rhat") > MAX_RHAT) | (pl.min_horizontal("ess_bulk", "ess_tail") < MIN_ESS),
            ~pl.col("quantity").is_in(list(found["convergence"]["scalars"])),
        )
        .sort("ess_bulk")
    )
    if slow.is_empty():
        return []
    worst = "{quantity}, with R-hat {rhat} and {ess_bulk} effective draws".format(
        **slow.with_columns(pl.col("rhat").round(3), pl.col("ess_bulk").cast(int)).row(
            0, named=True
        )
    )
    return [
        f"Other quantities that mix slowly: {len(slow)}. The slowest is {worst}. "
        "Run longer before you report them."
    ]


def _seldom_accepted(found: dict, moves: pl.DataFrame) -> list[str]:
    adding = moves.filter(move="add")["acceptance"]
    if found["converged"] or not len(adding) or adding[0] >= _SELDOM_ACCEPTED:
        return []
    return [
        f"Only {adding[0]:.2%} of the proposals to add a locus were accepted. Raise `tune`, "
        "which is when proposals are learned. A prior with very large effects, or one that "
        "allows no more loci, also keeps loci from changing."
    ]
