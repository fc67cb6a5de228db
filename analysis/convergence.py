"""The verdict on whether chains have converged."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from arviz_stats.base import array_stats

from ..data.compiled import Array
from .groups import group_visits, variant_visits
from .precision import Precision, precision
from .regions import Regions

MIN_CHAINS = 4
MAX_RHAT = 1.01
MIN_ESS = 400
MAX_REGION_ERROR = 0.02
MAX_VARIANT_ERROR = 0.05
_MAX_SHORTFALL = 100.0
_FAR_APART = 0.5


class ScalarDiagnostics(NamedTuple):
    """ArviZ's rank-normalised R-hat and effective sample sizes. NaN where they are undefined.

    For a variable with several elements, each figure is the worst among them.
    """

    error: float  # the Monte Carlo standard error of the mean
    rhat: float
    ess_bulk: float
    ess_tail: float


class Worst(NamedTuple):
    """The variant or region whose probability has the largest Monte Carlo error."""

    position: int  # in the cohort's variants, or in the regions
    name: str
    error: float
    chain_probability: tuple[float, ...]


class _Check(NamedTuple):
    passed: bool
    shortfall: float
    problem: str


@dataclass(frozen=True, eq=False)
class Verdict:
    """Whether the draws can be trusted, and the figures behind that.

    `shortfall` is about how many times the present draws would meet every threshold, if errors
    fall as the root of the draws. It is at most 1 when they are met, and never above 100. It
    ignores the number of chains and the `faults`, which more draws cannot mend.
    """

    chains: int
    draws: int  # in each chain
    scalars: dict[str, ScalarDiagnostics]
    variants: Precision
    regions: Precision
    worst_variant: Worst
    worst_region: Worst
    problems: tuple[str, ...]
    shortfall: float
    faults: tuple[str, ...] = ()  # the first of the problems, if the sampler itself has failed

    def with_faults(self, faults: Sequence[str]) -> "Verdict":
        return replace(self, faults=tuple(faults), problems=(*faults, *self.problems))

    @property
    def converged(self) -> bool:
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        """All but the arrays, ready for JSON. A figure that is not finite is None."""
        return {
            "converged": self.converged,
            "chains": self.chains,
            "draws": self.draws,
            "scalars": {name: _plain(figures) for name, figures in self.scalars.items()},
            "worst_variant": _plain(self.worst_variant),
            "worst_region": _plain(self.worst_region),
            "problems": list(self.problems),
            "shortfall": self.shortfall,
            "faults": list(self.faults),
        }


def check_convergence(
    scalars: Mapping[str, Array],
    included: Array,
    regions: Regions,
    variant_ids: pl.Series | None = None,
    unit: str = "variant",
) -> Verdict:
    """Judge draws: `scalars` are (chain, draw, ...) and `included` is (chain, draw, slot).

    They have converged with four chains or more; R-hat at most 1.01, and bulk and tail ESS at
    least 400, for each element; and a Monte Carlo error of at most 0.02 for each region's
    probability and 0.05 for each variant's. Those errors count both autocorrelation and the
    spread between chains, so chains that are stuck in different places fail. A scalar with one
    value in every draw of every chain has nothing left to estimate, so its R-hat is 1.

    Problems call a variant a `unit`, and name it by its entry in `variant_ids` or its position.
    """
    chains, draws, _ = included.shape
    count = regions.variant_count
    figures = {name: _worst_figures(np.asarray(trace, float)) for name, trace in scalars.items()}
    by_variant = precision(variant_visits(included, count), chains, draws)
    by_region = precision(group_visits(included, regions.groups, count), chains, draws)
    worst_variant = _worst(by_variant, range(count) if variant_ids is None else variant_ids)
    worst_region = _worst(by_region, regions.names)
    checks = [
        _Check(
            chains >= MIN_CHAINS,
            0.0,
            f"Convergence cannot be judged from fewer than {MIN_CHAINS} chains, and this run has "
            f"{chains}. Run more chains.",
        ),
        *(check for name in figures for check in _check_scalar(name, figures[name])),
        _check_error("region", by_region, worst_region, MAX_REGION_ERROR),
        _check_error(unit, by_variant, worst_variant, MAX_VARIANT_ERROR),
    ]
    problems = tuple(check.problem for check in checks if not check.passed)
    shortfall = float(np.fmin(np.max([check.shortfall for check in checks]), _MAX_SHORTFALL))
    return Verdict(
        chains,
        draws,
        figures,
        by_variant,
        by_region,
        worst_variant,
        worst_region,
        problems,
        shortfall,
    )


def scalar_figures(trace: Array) -> ScalarDiagnostics:
    if trace.shape[1] < 4 or not np.isfinite(trace).all():
        return ScalarDiagnostics(math.nan, math.nan, math.nan, math.nan)
    if np.ptp(trace) == 0:
        return ScalarDiagnostics(0.0, 1.0, float(trace.size), float(trace.size))
    with np.errstate(divide="ignore", invalid="ignore"):  # Stuck chains have no variance.
        rhat = array_stats.rhat(trace) if len(trace) > 1 else math.nan
    bulk = array_stats.ess(trace, method="bulk")
    tail = array_stats.ess(trace, method="tail", prob=0.05)
    error = array_stats.mcse(trace, method="mean")
    return ScalarDiagnostics(float(error), float(rhat), float(bulk), float(tail))


def _worst_figures(traces: Array) -> ScalarDiagnostics:
    elements = np.moveaxis(traces.reshape(*traces.shape[:2], -1), 2, 0)
    error, rhat, bulk, tail = np.transpose([scalar_figures(trace) for trace in elements])
    # Only a bulk ESS that is undefined tells of bad draws. An indicator may lack the others.
    worst = error.max(), np.fmax.reduce(rhat), bulk.min(), np.fmin.reduce(tail)
    return ScalarDiagnostics(*map(float, worst))


def _worst(figures: Precision, names: pl.Series | range) -> Worst:
    position = int(np.argmax(figures.error))
    by_chain = tuple(figures.chain_probability[position].tolist())
    return Worst(position, str(names[position]), float(figures.error[position]), by_chain)


def _check_scalar(name: str, figures: ScalarDiagnostics) -> Iterator[_Check]:
    if math.isnan(figures.ess_bulk):
        problem = f"{name} has too few draws to judge, or some that are not finite."
        yield _Check(False, math.inf, f"{problem} Run longer, or check its prior.")
        return
    if not math.isnan(figures.rhat):
        # R-hat^2 - 1 is about the half chains' number over the ESS, so it falls as 1 / draws.
        yield _Check(
            figures.rhat <= MAX_RHAT,
            (figures.rhat**2 - 1) / (MAX_RHAT**2 - 1),
            f"The chains disagree on {name}: R-hat is {figures.rhat:.4f}, above {MAX_RHAT}. "
            "Run longer.",
        )
    ess = min(figures.ess_bulk, figures.ess_tail)
    yield _Check(
        ess >= MIN_ESS,
        MIN_ESS / ess,
        f"{name} has {np.floor(figures.ess_bulk):.0f} effective draws in the bulk and "
        f"{np.floor(figures.ess_tail):.0f} in the tails, and needs {MIN_ESS} in each. Run longer.",
    )


def _check_error(kind: str, figures: Precision, worst: Worst, limit: float) -> _Check:
    if math.isnan(worst.error):
        return _Check(False, math.inf, f"There are too few draws to judge {kind}s. Run longer.")
    by_chain = ", ".join(f"{value:.2f}" for value in worst.chain_probability)
    advice = "Run longer."
    if np.ptp(worst.chain_probability) > _FAR_APART:
        advice = (
            "The chains may be stuck in different explanations of the trait. Run longer, and if "
            "they stay apart, do not rely on this probability."
        )
    return _Check(
        worst.error <= limit,
        (worst.error / limit) ** 2,
        f"The probability of {kind} {worst.name} has a Monte Carlo error of {worst.error:.4f}, "
        f"and the chains give {by_chain} ({kind}s above the limit of {limit}: "
        f"{np.count_nonzero(figures.error > limit)}). {advice}",
    )


def _plain(record: ScalarDiagnostics | Worst) -> dict[str, Any]:
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in record._asdict().items()
    }
