"""A row for each peak: where it lies, how sure it is, and what its effects are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from ...data.compiled import Array
from ..region_table import log10_bayes_factor
from .peaks import REACH, Family, pair_cells
from .term_draws import PAIR, Terms
from .track import Track

type Row = dict[str, Any]

# Low enough that a converged run's Monte Carlo error cannot hide a pair of probability 0.1.
_SUGGESTIVE, _SUGGESTIVE_LOG10_BF = 0.05, 1.0
_SUMMIT_REACH = 0.5  # cM
_SPAN = {"chromosome": str, "peak_cm": float, "start_cm": float, "end_cm": float}
_POSITION = {"lower_cm": float, "upper_cm": float, "nearest_marker": str}
_EVIDENCE = {"prior_probability": float, "log10_bf": float}


def qtl_table(
    loci: pl.DataFrame, main: Family | None, by_environment: dict[str, Family]
) -> pl.DataFrame:
    """The declared intervals: main effects in map order, then each environment's interactions."""
    named: list[tuple[str | None, Family]] = [(None, main)] if main else []
    rows, letters = [], set()
    for name, family in [*named, *by_environment.items()]:
        suffix = "" if name is None else "E"
        own = {letter: letter + suffix for letter in "ad" if letter + suffix in family.terms.kinds}
        letters |= set(own)
        for sites, terms in _peaks(family, family.declaration.declared):
            rows.append(
                {"family": "main" if name is None else "environment", "environment": name}
                | _position(loci, sites, terms.locus)
                | _evidence(family, sites)
                | _effects(terms, own)
            )
    schema = _SPAN | {"probability": float, "family": str, "environment": str} | _POSITION
    return pl.DataFrame(rows, schema | _EVIDENCE | _effect_columns(sorted(letters)))


def pair_table(loci: pl.DataFrame, family: Family | None) -> pl.DataFrame:
    """The declared areas and the suggestive ones, the most probable first."""
    kinds = [kind for kind in PAIR if family and kind in family.terms.kinds]
    schema = _sided(_SPAN, 1) | _sided(_SPAN, 2) | {"probability": float, "declared": bool}
    schema |= _sided(_POSITION, 1) | _sided(_POSITION, 2) | _EVIDENCE | _effect_columns(kinds)
    table = pl.DataFrame(list(_pair_rows(loci, family, kinds)) if family else [], schema)
    shown = pl.col("declared") | (pl.col("log10_bf") >= _SUGGESTIVE_LOG10_BF)
    return table.filter(shown).sort("probability", descending=True, maintain_order=True)


def _pair_rows(loci: pl.DataFrame, family: Family, kinds: list[str]) -> Iterator[Row]:
    cells, cell_of = pair_cells(Track.of(loci))
    sides, declared = np.triu_indices(len(cells)), family.declaration.declared
    for sites, terms in _peaks(family, declared | (family.peak_probability >= _SUGGESTIVE)):
        row = {"declared": bool(declared[sites[0]])} | _evidence(family, sites)
        for side, own, ends in zip((1, 2), sides, (terms.locus, terms.other), strict=True):
            row |= _sided(_position(loci, np.flatnonzero(np.isin(cell_of, own[sites])), ends), side)
        yield row | _effects(terms, {kind: kind for kind in kinds})


def _sided(row: Row, side: int) -> Row:
    return {f"{name}_{side}": value for name, value in row.items()}


def _peaks(family: Family, wanted: Array) -> Iterator[tuple[Array, Terms]]:
    """The sites and the terms of each peak that has a wanted site."""
    peak_of_term = family.peak[family.site]
    for peak in np.unique(family.peak[wanted]):
        yield np.flatnonzero(family.peak == peak), family.terms.where(peak_of_term == peak)


def _position(loci: pl.DataFrame, span: Array, visited: Array) -> Row:
    track, cm = Track.of(loci), loci["cm"].to_numpy()
    mass = np.bincount(visited, minlength=len(track)).astype(float)
    # The wide window alone would be flat on top of a sharp peak, and the narrow one noisy.
    height = track.density(mass, REACH) + track.density(mass, _SUMMIT_REACH)
    peak = int(span[height[span].argmax()])
    lower, upper = np.searchsorted(np.cumsum(mass), np.array([0.025, 0.975]) * mass.sum())
    marked = loci["marker"].is_not_null().to_numpy() & (track.chromosome == track.chromosome[peak])
    return {
        "chromosome": loci["chromosome"][peak],
        "peak_cm": cm[peak],
        "start_cm": cm[span[0]],
        "end_cm": cm[span[-1]],
        "lower_cm": cm[lower],
        "upper_cm": cm[upper],
        "nearest_marker": loci["marker"][
            int(np.where(marked, abs(cm - cm[peak]), np.inf).argmin())
        ],
    }


def _evidence(family: Family, sites: Array) -> Row:
    probability = family.peak_probability[sites[0]]
    prior = family.prior_probability(family.sites.tests[sites].sum())
    log10_bf = counted_bayes_factor(probability, prior, family.terms.draws)
    return {"probability": probability, "prior_probability": prior, "log10_bf": log10_bf}


def counted_bayes_factor(probability: Array, prior: Array, draws: int) -> Array:
    """The log10 Bayes factor of a share of draws; NaN where the prior's draws never got there."""
    log10_bf = log10_bayes_factor(probability, np.zeros_like(probability), prior, draws)
    return np.where(prior > 0, log10_bf, np.nan)[()]


def _effects(terms: Terms, kinds: dict[str, str]) -> Row:
    """Over the draws that have the peak: a kind's terms there are summed, and none counts as 0."""
    draws, at = np.unique(terms.draw, return_inverse=True)
    row: Row = {}
    for label, kind in kinds.items():
        own = terms.has_kind(kind)
        total = np.bincount(at[own], terms.effect[own], len(draws))
        figures = len(np.unique(at[own])) / len(draws), total.mean(), total.std()
        row |= dict(zip(_effect_columns([label]), map(float, figures), strict=True))
    return row


def _effect_columns(kinds: list[str]) -> dict[str, type]:
    patterns = ("probability_{}", "effect_{}", "effect_{}_sd")
    return {pattern.format(kind): float for kind in kinds for pattern in patterns}
