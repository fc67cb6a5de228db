"""The trait by genotype at a cross's QTL and pairs, so that plots need no genotypes."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...data.compiled import Array
from ...data.cross import Cross

MOST_QTL, MOST_PAIRS = 24, 8
_LEAST_SAMPLES = 2
_ON_X, _LEVELS = ("less", "more"), ("low", "high")
_SCHEMA: Any = {
    "panel": int,
    **dict.fromkeys(("place", "by", "genotype", "level"), str),
    **dict.fromkeys(("samples", "mean", "error"), float),
}


class _Panel(NamedTuple):
    place: str
    by: str  # the pair's second locus, the environment, or nothing
    genotypes: tuple[str, ...]
    levels: tuple[str, ...]
    classes: Array  # (samples, genotypes, levels): probabilities


def place_name(chromosome: str, cm: float) -> str:
    return f"{chromosome}@{cm:.1f}"


def class_means(cross: Cross, qtl: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """A row for each class of each panel, which is a QTL or a pair.

    The means come from regressing the trait, adjusted for covariates, on the probabilities of the
    classes (Haley and Knott). Calling uncertain genotypes would pull them together.
    """
    trait, rows = cross.residualise(cross.trait) + cross.trait.mean(), []
    for number, panel in enumerate([*_qtl_panels(cross, qtl), *_pair_panels(cross, pairs)]):
        design = panel.classes.reshape(len(trait), -1)
        solver = np.linalg.pinv(design)
        means, freedom = solver @ trait, len(trait) - np.linalg.matrix_rank(design)
        variance = np.sum((trait - design @ means) ** 2) / max(freedom, 1)
        figures = design.sum(axis=0), means, np.sqrt(variance * (solver**2).sum(axis=1))
        for labels, *own in zip(product(panel.genotypes, panel.levels), *figures, strict=True):
            rows.append((number, panel.place, panel.by, *labels, *map(float, own)))
    return pl.DataFrame(rows, _SCHEMA, orient="row").filter(pl.col("samples") >= _LEAST_SAMPLES)


def _qtl_panels(cross: Cross, qtl: pl.DataFrame) -> Iterator[_Panel]:
    ranked = qtl.with_row_index().sort("probability", descending=True, maintain_order=True)
    for row in ranked.head(MOST_QTL).sort("index").iter_rows(named=True):
        place = row["chromosome"], row["peak_cm"]
        locus, by = _locus(cross, *place), row["environment"] or ""
        names, class_of = _classes(cross, locus)
        classes = cross.probabilities[locus][:, None] @ class_of
        if by:
            high = cross.environments[:, cross.environment_names.index(by)] > 0
            classes = classes * np.column_stack([~high, high])[:, :, None]
        yield _Panel(place_name(*place), by, names, _LEVELS if by else ("",), classes.mT)


def _pair_panels(cross: Cross, pairs: pl.DataFrame) -> Iterator[_Panel]:
    for row in pairs.head(MOST_PAIRS).iter_rows(named=True):
        places = [(row[f"chromosome_{side}"], row[f"peak_cm_{side}"]) for side in (1, 2)]
        places.sort(key=lambda place: _locus(cross, *place))
        first, second = (_locus(cross, *place) for place in places)
        (names, class_of), (levels, level_of) = _classes(cross, first), _classes(cross, second)
        classes = class_of.mT @ _joint_probabilities(cross, first, second) @ level_of
        yield _Panel(place_name(*places[0]), place_name(*places[1]), names, levels, classes)


def _locus(cross: Cross, chromosome: str, cm: float) -> int:
    return int(((cross.loci["chromosome"] == chromosome) & (cross.loci["cm"] == cm)).arg_true()[0])


def _classes(cross: Cross, locus: int) -> tuple[tuple[str, ...], Array]:
    """Their names, and (samples, states, classes), which marks each state's class."""
    if not cross.is_x[locus]:
        return cross.genotype_names, np.eye(len(cross.genotype_names))
    # A state's genotype depends on the sample's sex and direction, and its coding says how.
    additive = cross.codings[1, ..., 0]
    return _ON_X, np.stack([additive < 0, additive > 0], axis=-1).astype(float)


def _joint_probabilities(cross: Cross, first: int, second: int) -> Array:
    """(samples, states, states). Linked loci are not independent, even given the markers."""
    own = cross.probabilities[first][:, :, None]
    if cross.loci["chromosome"][first] != cross.loci["chromosome"][second]:
        return own * cross.probabilities[second][:, None]
    return own * cross.multipoint.transition(first, second)
