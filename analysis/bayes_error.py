"""Thresholds that minimise the Bayes error (Shriner 2009).

Sites at or above a threshold form positive intervals, and the rest negative ones. Interval `i`
holds a QTL with probability `P_i` and spans `n_i` tests, at least one if it is positive:

    TP = sum over positives of n_i P_i      FP = sum over positives of n_i (1 - P_i)
    FN = sum over negatives of P_i          TN = sum over negatives of n_i, less FN
    Bayes error = cost * FP / (TP + FP) + (1 - cost) * FN / (FN + TN)
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from ..data.compiled import Array
from ..data.errors import check_rules
from .sites import Sites, line_edges, pair_edges, pair_numbers, visit_matrix

MAX_PFDR = 0.2
_MOST_THRESHOLDS = 2000
_TIE = 1e-12


@dataclass(frozen=True)
class Rule:
    """How a threshold is chosen.

    `cost` is the weight of pFDR, against `1 - cost` for pFNR. Only thresholds above the prior are
    candidates, and nothing is declared if the best one's pFDR passes 0.2.

    pFNR is spread over all tests, so it hardly moves when one QTL is found, and the bare minimum
    drops a QTL of probability 0.99 that stands beside a certain one. With `keep_clear`, candidates
    must also meet the limit on pFDR, and must leave out no site whose value reaches `clear`.
    """

    cost: float = 0.5
    keep_clear: bool = False

    def __post_init__(self) -> None:
        check_rules({"The cost of a false discovery must be between 0 and 1": 0 < self.cost < 1})

    @property
    def clear(self) -> float:
        """From this probability on, a discovery alone meets the limit and is worth its cost."""
        return max(1 - MAX_PFDR, self.cost)


_SHRINER = Rule()


@dataclass(frozen=True, eq=False)
class Declaration:
    """The chosen threshold and what it declares. With no discovery it and `pfdr` are None."""

    threshold: float | None
    pfdr: float | None
    pfnr: float
    interval: Array  # for each site, the number of its declared interval, or -1
    probability: Array  # of each declared interval
    thresholds: pl.DataFrame  # the operating characteristics, from the highest threshold down

    @property
    def declared(self) -> Array:
        return self.interval >= 0

    def to_dict(self) -> dict[str, Any]:
        figures = {"threshold": self.threshold, "pfdr": self.pfdr, "pfnr": self.pfnr}
        return {"declared": len(self.probability), **figures}


def declare_profile(
    profile: Any,
    chromosomes: Any,
    lengths: Any,
    width: float,
    *,
    prior: Any,
    draws: Any = None,
    rule: Rule = _SHRINER,
) -> Declaration:
    """Declare intervals on an inclusion profile, which may come from any program.

    Args:
        profile: Each locus's posterior inclusion probability, in map order.
        chromosomes: Each locus's chromosome.
        lengths: The cM that each locus covers, or one number for all.
        width: The cM of one test, from `effective_tests`.
        prior: Each locus's prior inclusion probability, or one number for all.
        draws: (..., slot): the loci of each draw, with -1 for an empty slot. Without them, an
            interval's probability is the sum of its loci's, capped at 1.
    """
    profile, chromosomes = _probabilities(profile), np.asarray(chromosomes)
    tests = _tests(lengths, width, chromosomes, profile.shape == chromosomes.shape)
    visits = None if draws is None else _visits(_loci(draws, len(tests)), len(tests))
    return declare(Sites(tests, line_edges(chromosomes), profile, visits), profile, prior, rule)


def declare_surface(
    surface: Any,
    chromosomes: Any,
    lengths: Any,
    width: float,
    *,
    prior: float,
    draws: Any = None,
    rule: Rule = _SHRINER,
) -> Declaration:
    """Like `declare_profile` for pairs, whose intervals are connected areas.

    `surface` is (loci, loci), and its upper triangle is read. `draws` is (..., slot, 2). The
    result's sites are in the order of `np.triu_indices(loci)`.
    """
    surface, chromosomes = _probabilities(surface), np.asarray(chromosomes)
    tests = _tests(lengths, width, chromosomes, surface.shape == chromosomes.shape * 2)
    upper, visits = np.triu_indices(len(tests)), None
    if draws is not None:
        first, second = np.moveaxis(np.sort(_loci(draws, len(tests))), -1, 0)
        sites = np.where(first < 0, -1, pair_numbers(len(tests))[first, second])
        visits = _visits(sites, len(upper[0]))
    areas = np.triu(np.outer(tests, tests), 1)[upper]
    pairs = Sites(areas, pair_edges(chromosomes), surface[upper], visits)
    return declare(pairs, pairs.probability, prior, rule)


def declare_regions(probability: Any, *, prior: Any, rule: Rule = _SHRINER) -> Declaration:
    """Declare among regions that are one test each."""
    probability = _probabilities(probability)
    levels, repeats = (each[::-1] for each in np.unique(probability, return_counts=True))
    found, true = (np.cumsum([0, *each]) for each in (repeats, levels * repeats))
    missed = true[-1] - true
    counts = np.column_stack([true, found - true, missed, found[-1] - found - missed])
    table = _judged(levels, counts, probability, prior, rule)
    return _declaration(table, probability, np.arange(len(probability)), probability)


def declare(sites: Sites, score: Array, prior: Any, rule: Rule) -> Declaration:
    """Try each distinct value of `score`, or 2,000 of them if there are more."""
    levels = np.unique(score)[::-1]
    levels = levels[
        np.unique(np.linspace(0, len(levels) - 1, _MOST_THRESHOLDS).round()).astype(int)
    ]
    counts = np.array([_outcomes(sites, score >= level) for level in (np.inf, *levels)])
    table = _judged(levels, counts, score, prior, rule)
    intervals = sites.intervals(score >= _chosen(table)["threshold"])
    return _declaration(table, score, intervals, sites.interval_probability(intervals))


def operating_characteristics(counts: Array, cost: float) -> pl.DataFrame:
    """From rows of TP, FP, FN and TN. A rate of nothing is missing, but pFNR is then 0."""
    tp, fp, fn, tn = np.maximum(counts, 0).T
    with np.errstate(invalid="ignore"):
        pfdr, pfnr = fp / (tp + fp), np.nan_to_num(fn / (fn + tn))
        columns = {
            "bayes_error": cost * pfdr + (1 - cost) * pfnr,
            "pfdr": pfdr,
            "pfnr": pfnr,
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "false_positive_rate": fp / (tn + fp),
            "false_negative_rate": fn / (tp + fn),
            "positive_predictive_value": 1 - pfdr,
            "negative_predictive_value": 1 - pfnr,
        }
    return pl.DataFrame(columns, nan_to_null=True)


def _probabilities(values: Any) -> Array:
    values = np.asarray(values, float)
    valid = values.size > 0 and bool(((values >= 0) & (values <= 1)).all())
    check_rules({"Expected probabilities from 0 to 1, with none missing": valid})
    return values


def _tests(lengths: Any, width: float, chromosomes: Array, fits: bool) -> Array:
    """The tests that each locus spans."""
    lengths = np.asarray(lengths, float)
    fits = fits and chromosomes.ndim == 1 and lengths.shape in ((), chromosomes.shape)
    check_rules({"Expected a probability, a chromosome and a length for each locus": fits})
    breaks = np.count_nonzero(chromosomes[1:] != chromosomes[:-1])
    check_rules(
        {
            "The loci must be in map order": breaks < len(set(chromosomes.tolist())),
            "The lengths and the width must be positive": min(width, float(lengths.min())) > 0,
        }
    )
    return np.broadcast_to(lengths, chromosomes.shape) / width


def _loci(draws: Any, count: int) -> Array:
    draws = np.asarray(draws)
    valid = draws.dtype.kind in "iu" and draws.ndim > 1 and bool((draws < count).all())
    check_rules({f"Each draw must be a row of loci from 0 to {count - 1}, or -1": valid})
    return draws


def _visits(slots: Array, sites: int) -> csr_array:
    slots = slots.reshape(-1, slots.shape[-1])
    return visit_matrix(np.nonzero(slots >= 0)[0], slots[slots >= 0], len(slots), sites)


def _outcomes(sites: Sites, positive: Array) -> tuple[float, float, float, float]:
    intervals = sites.intervals(positive)
    probability, tests = sites.interval_probability(intervals), np.bincount(intervals, sites.tests)
    found = np.bincount(intervals, positive) > 0
    spans, missed = np.maximum(tests[found], 1), probability[~found].sum()
    true = float(spans @ probability[found])
    return true, spans.sum() - true, missed, tests[~found].sum() - missed


def _judged(levels: Array, counts: Array, score: Array, prior: Any, rule: Rule) -> pl.DataFrame:
    """The first row of `counts` is for declaring nothing, and the rest for falling `levels`."""
    levels, table = np.array([np.inf, *levels]), operating_characteristics(counts, rule.cost)
    error, pfdr = table["bayes_error"].to_numpy(), table["pfdr"].to_numpy()
    passes = pfdr <= MAX_PFDR + _TIE
    candidate = np.isfinite(levels) & (levels > score[score <= np.asarray(prior)].max(initial=0))
    if rule.keep_clear:
        candidate &= passes
        candidate &= levels <= levels[candidate & (levels >= rule.clear)].min(initial=np.inf)
    best = np.argmax(candidate & (error <= error[candidate].min(initial=1) + _TIE))
    chosen = np.arange(len(levels)) == (best if passes[best] else 0)
    return table.insert_column(0, pl.Series("threshold", levels)).with_columns(
        candidate=pl.Series(candidate), chosen=pl.Series(chosen)
    )


def _chosen(table: pl.DataFrame) -> dict[str, Any]:
    return table.row(by_predicate=pl.col("chosen"), named=True)


def _declaration(
    table: pl.DataFrame, score: Array, intervals: Array, probability: Array
) -> Declaration:
    row, numbers = _chosen(table), np.full(len(score), -1)
    positive = score >= row["threshold"]
    declared, numbers[positive] = np.unique(intervals[positive], return_inverse=True)
    threshold = row["threshold"] if positive.any() else None
    return Declaration(
        threshold, row["pfdr"], row["pfnr"], numbers, probability[declared], table[1:]
    )
