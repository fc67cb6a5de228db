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

from ..data.compiled import Array
from ..data.errors import check_rules
from .defaults import COST
from .evidence import has_evidence
from .sites import Sites

MAX_PFDR = 0.2
_FEWEST_THRESHOLDS, _MOST_THRESHOLDS = 101, 2000
_MOST_WORK = 50_000_000  # thresholds times sites
_TIE = 1e-12


@dataclass(frozen=True)
class Rule:
    """How a threshold is chosen.

    `cost` is the weight of pFDR, against `1 - cost` for pFNR. Only thresholds above the prior are
    candidates, and nothing is declared if the best one's pFDR passes `max_pfdr`.

    pFNR is spread over all tests, so it hardly moves when one QTL is found, and the bare minimum
    drops a QTL of probability 0.99 that stands beside a certain one. With `keep_clear`, candidates
    must also meet the limit on pFDR, and must leave out no site whose value reaches `clear`.
    """

    cost: float = COST
    keep_clear: bool = False
    max_pfdr: float = MAX_PFDR

    def __post_init__(self) -> None:
        check_rules(
            {
                "The cost of a false discovery must be between 0 and 1": 0 < self.cost < 1,
                "The limit on pFDR must be above 0 and at most 1": 0 < self.max_pfdr <= 1,
            }
        )

    @property
    def clear(self) -> float:
        """From this probability on, a discovery alone meets the limit and is worth its cost."""
        return max(1 - self.max_pfdr, self.cost)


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


def declare_regions(probability: Any, *, prior: Any, cost: float = COST) -> Declaration:
    """Declare among regions that are one test each, given their posterior and prior probability.

    `cost` is the weight of false discoveries in the Bayes error. The result has the `threshold`,
    its `pfdr` and `pfnr`, and whether each region is `declared`. A region whose Bayes factor is
    below 3 never is.
    """
    probability = probabilities(probability)
    fits = probability.ndim == 1 and np.shape(prior) in ((), probability.shape)
    check_rules({"Expected a probability and a prior probability for each region": fits})
    score = probability * has_evidence(probability, prior)
    levels, level = np.unique(score, return_inverse=True)
    found, true = (np.cumsum([0, *np.bincount(level, each)[::-1]]) for each in (None, probability))
    missed = true[-1] - true
    counts = np.column_stack([true, found - true, missed, found[-1] - found - missed])
    table = _judged(levels[::-1], counts, score, 0, Rule(cost, keep_clear=True))
    return _declaration(table, score, np.arange(len(probability)), probability)


def declare(sites: Sites, score: Array, prior: Any, rule: Rule) -> Declaration:
    """Try each distinct value of `score`, or as many evenly ranked ones as time allows."""
    levels = np.unique(score)[::-1]
    most = np.clip(_MOST_WORK // len(score), _FEWEST_THRESHOLDS, _MOST_THRESHOLDS)
    levels = levels[np.unique(np.linspace(0, len(levels) - 1, most).round()).astype(int)]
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


def probabilities(values: Any) -> Array:
    values = np.asarray(values, float)
    valid = values.size > 0 and bool(((values >= 0) & (values <= 1)).all())
    check_rules({"Expected probabilities from 0 to 1, with none missing": valid})
    return values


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
    passes = pfdr <= rule.max_pfdr + _TIE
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
