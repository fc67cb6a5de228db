"""The prior on which loci of a cross affect a trait, alone, in pairs and with environments."""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob

from ..data.algebra import outside
from ..data.compiled import Array
from ..data.cross import Cross
from ..data.errors import InputError
from .cross_draws import draw_state, draw_terms
from .cross_space import CrossSpace
from .loci import Declared, StateVariable, log_arrangements, size_distribution
from .ops import (
    INTEGERS,
    SCALAR,
    Lookup,
    Tensor,
    TermList,
    Terms,
    add_lookup,
    list_terms,
    look_up_terms,
    term_matrix,
)
from .sites import FAMILIES
from .space import EMPTY, ROW, TYPE

DEFAULT_SLOTS = 48
GENOTYPES = ("expected", "sampled")


class QTL(Declared):
    """Declare a cross's terms, each with its own indicator, in the current model.

    A site is a locus, a pair of loci, a locus in an environment, or an environment.

        k_family ~ main, pairs, by_environment, environments
        P(sites | k) = prod(w) / e_k(w)       w = the map length that a locus covers, or the product
        kinds | site ~ Uniform over the non-empty sets of its family's kinds

    The kinds are a; aa; aE; and E. An F2 also has d; ad, da and dd; and dE. `Trait` takes a scale
    for each kind that there is, in that order, which `space.kinds` gives.

    Parameters
    ----------
    main, pairs, by_environment, environments
        Unnamed discrete distributions of each family's number of sites, cut off at the number
        that there can be. Without `pairs` there is no epistasis. The last two are needed if the
        cross has environments.
    hierarchy
        How many of a pair's loci need main effects: "none", "one" or "both". With either of the
        last two, so does a locus that interacts with an environment.
    genotypes
        "sampled" latent genotypes, or "expected" codings given the markers (Haley-Knott). Those
        are faster, but invent pairs where only the extreme samples were genotyped.
    locus_variance, slots
        As for `Loci`, but for each term.
    """

    def __init__(
        self,
        name: str,
        cross: Cross,
        *,
        main: Tensor,
        pairs: Tensor = None,
        by_environment: Tensor = None,
        environments: Tensor = None,
        hierarchy: str = "none",
        genotypes: str = "sampled",
        locus_variance: Tensor = None,
        slots: int = DEFAULT_SLOTS,
    ) -> None:
        if genotypes not in GENOTYPES:
            raise InputError(f"`genotypes` must be one of {GENOTYPES}, not {genotypes!r}.")
        space = CrossSpace(
            cross,
            epistasis=pairs is not None,
            hierarchy=hierarchy,
            sampled=genotypes == "sampled",
            slots=slots,
        )
        given = {
            "main": main,
            "pairs": pairs,
            "by_environment": by_environment,
            "environments": environments,
        }
        sizes = np.arange(space.size_count)
        log_size = [
            pm.logp(size_distribution(label, size) if candidates else pm.DiracDelta.dist(0), sizes)
            for (label, size), candidates in zip(given.items(), space.candidates, strict=True)
        ]
        variable = QTLVariable(space, signature=f"(a,b)->({space.slots},{space.fields})")
        variable.sizes = tuple(given.values())
        super().__init__(
            name, variable.declare(pt.stack(log_size).astype("float64")), locus_variance
        )


class QTLParameters(NamedTuple):
    log_size: Tensor  # (family, k)

    def prior_fields(self, sizes: int) -> dict[str, Tensor]:
        return {"log_size": self.log_size.ravel()}


class QTLVariable(StateVariable):
    """The state of `models.cross_space`."""

    name = "qtl"
    parameters = QTLParameters
    sizes: tuple[Tensor, ...]  # each family's distribution, of which `log_size` has only the start
    _print_name = ("QTL", r"\operatorname{QTL}")

    def rng_fn(self, rng: np.random.Generator, log_size: Array, size: None) -> Array:
        terms = draw_terms(self.space, log_size, rng)
        if len(terms) > self.space.slots:
            raise InputError(f"The prior drew {len(terms)} terms: give `QTL` more `slots`.")
        return rng.permutation(draw_state(self.space, terms, rng))


def _sites(space: CrossSpace, state: Array) -> tuple[Array, Array, Array]:
    log_density, sites = space.log_placement(state[state[:, ROW] != EMPTY]), space.layout.sites
    possible = np.isfinite(log_density)
    return sites.counts * possible, sites.eligible * possible, np.array(log_density)


add_lookup("sites", _sites, (INTEGERS, INTEGERS, SCALAR))


@_logprob.register(QTLVariable)
def _qtl_logp(op: QTLVariable, values: list[Tensor], *inputs: Tensor, **kwargs: Any) -> Tensor:
    space, log_size = op.space, QTLParameters(*inputs[2:]).log_size
    counts, eligible, log_placement = Lookup("sites", space)(values[0])
    possible = pt.arange(log_size.shape[1]) <= eligible[:, None]
    log_totals = pt.log((pt.exp(log_size) * possible).sum(axis=1))
    log_sizes = log_size[np.arange(len(FAMILIES)), counts] - log_totals * (
        eligible < space.size_count
    )
    return log_sizes.sum() + log_placement - log_arrangements(space, values[0])


@_support_point.register(QTLVariable)
def _qtl_support_point(op: QTLVariable, variable: Tensor, *inputs: Tensor) -> Tensor:
    return pt.constant(op.space.empty_state())


@list_terms.register
def _list_terms(space: CrossSpace, state: Array) -> TermList:
    slots = np.flatnonzero(state[:, ROW] != EMPTY)
    slots = slots[: len(slots) * np.isfinite(space.log_placement(state[slots]))]
    loci, kinds = state[slots, ROW].astype(np.int64), state[slots, TYPE].astype(np.int64)
    return TermList(
        slots, loci, kinds, loci, np.arange(len(slots)), space.layout.codings[0, kinds, 0]
    )


@term_matrix.register
def _term_matrix(space: CrossSpace, state: Array) -> Array:
    columns = [space.term_values(entry) for entry in state[_list_terms(space, state).slots]]
    return np.reshape(columns, (len(columns), space.cohort.sample_count)).T


@look_up_terms.register
def _look_up_terms(space: CrossSpace, state: Array) -> Terms:
    matrix = outside(space.cohort.flat_basis, _term_matrix(space, state))
    return Terms(*_list_terms(space, state)[:4], matrix.T @ matrix, space.cohort.trait @ matrix)
