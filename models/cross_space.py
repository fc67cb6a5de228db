"""The space of a cross's models, and how a state is stored.

A state has a row for each slot, and a slot holds one term: its locus, its kind, its partner (a
pair's later locus, or an environment) and, if genotypes are sampled, those at its two ends. What
a term lacks is 0. An empty slot holds -1, -1 and zeros.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..data.compiled import Array
from ..data.cross_law import ABSENT
from ..data.cross_products import (
    ADDITIVE,
    DOMINANCE,
    ENVIRONMENT,
    CrossColumns,
    CrossDesign,
    empty_cross_columns,
    make_cross_design,
)
from ..data.errors import InputError
from ..data.products import CALLS_PER_WORD
from .sites import (
    BY_ENVIRONMENT,
    ENVIRONMENT_MAIN,
    FAMILIES,
    HIERARCHIES,
    MAIN,
    PAIR,
    CrossLayout,
    empty_sites,
    placement_of,
)
from .space import CALLS, EMPTY, ROW, SIZES_PAST_SLOTS, TYPE, ModelSpace, pack_calls, unpack_calls
from .subsets import log_subset_table

if TYPE_CHECKING:
    from ..data.cross import Cross

PARTNER, LATENT = CALLS, CALLS + 1
MOST_PAIRED_LOCI = 10_000
# Each kind of term: its family and its two factors.
KINDS = {
    "a": (MAIN, ADDITIVE, ABSENT),
    "d": (MAIN, DOMINANCE, ABSENT),
    "aa": (PAIR, ADDITIVE, ADDITIVE),
    "ad": (PAIR, ADDITIVE, DOMINANCE),
    "da": (PAIR, DOMINANCE, ADDITIVE),
    "dd": (PAIR, DOMINANCE, DOMINANCE),
    "aE": (BY_ENVIRONMENT, ADDITIVE, ENVIRONMENT),
    "dE": (BY_ENVIRONMENT, DOMINANCE, ENVIRONMENT),
    "E": (ENVIRONMENT_MAIN, ABSENT, ENVIRONMENT),
}


class CrossSpace(ModelSpace):
    """The terms that a cross can have. Each kind is both a type and a scale."""

    def __init__(
        self, cross: "Cross", *, epistasis: bool, hierarchy: str, sampled: bool, slots: int
    ) -> None:
        if hierarchy not in HIERARCHIES:
            raise InputError(f"`hierarchy` must be one of {HIERARCHIES}, not {hierarchy!r}.")
        loci, environments = len(cross.loci), len(cross.environment_names)
        if epistasis and loci > MOST_PAIRED_LOCI:
            raise InputError(
                f"The map has {loci:,} markers and pseudomarkers, and the limit with epistasis is "
                f"{MOST_PAIRED_LOCI:,}. Give a larger --step, or fewer markers."
            )
        pairs = loci * (loci - 1) // 2 * epistasis
        self.candidates = np.array([loci, pairs, loci * environments, environments])
        self.types = self.kinds = self.reported_types = tuple(
            name
            for name, (family, *factors) in KINDS.items()
            if self.candidates[family] and (cross.kind == "f2" or DOMINANCE not in factors)
        )
        self.sampled, self.variant_count = sampled, loci
        latent_words = sampled * -(-2 * cross.sample_count // CALLS_PER_WORD)
        super().__init__(slots, LATENT + latent_words)
        self.cohort, self.size_count = cross, slots + SIZES_PAST_SLOTS
        self.layout = self._layout(HIERARCHIES.index(hierarchy))

    def __str__(self) -> str:
        return "/".join(self.kinds)

    def _layout(self, hierarchy: int) -> CrossLayout:
        table, count = np.array([KINDS[name] for name in self.kinds]), len(self.kinds)
        kinds, codings = np.full((1, count, 2), EMPTY), np.zeros((1, count, 2, 2))
        kinds[0, :, 0], codings[0, :, 0, 0] = np.arange(count), 1.0
        mirrored = [name[::-1] if KINDS[name][0] == PAIR else name for name in self.kinds]
        length = (
            self.cohort.loci["length"].to_numpy() / self.cohort.loci["length"].to_numpy().mean()
        )
        sizes = self.size_count
        weights = [self._site_weights(family, length) for family in range(len(FAMILIES))]
        return CrossLayout(
            rare=np.zeros(len(length), np.int8),
            kinds=kinds,
            codings=codings,
            factors=table[:, 1:].copy(),
            family=table[:, 0].copy(),
            mirrored=np.array([self.kinds.index(name) for name in mirrored]),
            first_kind=np.searchsorted(table[:, 0], np.arange(len(FAMILIES) + 1)),
            length=length,
            power_sums=(length[:, None] ** np.arange(sizes)).sum(axis=0),
            log_subsets=np.array([log_subset_table(weight, sizes) for weight in weights]),
            candidates=self.candidates,
            hierarchy=hierarchy,
            sites=empty_sites(sizes),
        )

    def _site_weights(self, family: int, length: Array) -> Array:
        environments = self.candidates[ENVIRONMENT_MAIN]
        if family == PAIR and self.candidates[PAIR]:
            return np.concatenate([length[:later] * length[later] for later in range(len(length))])
        return (length, length[:0], np.tile(length, environments), np.ones(environments))[family]

    @cached_property
    def design(self) -> CrossDesign:
        return make_cross_design(self.cohort, sampled=self.sampled)

    def make_design(self, *, fixed_response: bool, threads: int | None) -> CrossDesign:
        return self.design

    def chain_parts(self, design: CrossDesign, slots: int) -> tuple[CrossLayout, CrossColumns]:
        layout = self.layout._replace(sites=empty_sites(self.size_count))
        return layout, empty_cross_columns(design, slots)

    def coding_variances(self) -> Array:
        """Each kind's variance at unlinked loci whose genotypes are known."""
        states = self.cohort.probabilities.shape[2]
        of_factor = {ADDITIVE: 0.5 if states == 3 else 0.25, DOMINANCE: 0.25}
        return np.array(
            [np.prod([of_factor.get(f, 1.0) for f in pair]) for pair in self.layout.factors]
        )

    def loci_of(self, entry: Array) -> list[int]:
        """The loci at a term's ends: none, one or two."""
        ends = zip(self.layout.factors[entry[TYPE]], entry[[ROW, PARTNER]].tolist(), strict=True)
        return [locus for factor, locus in ends if factor in (ADDITIVE, DOMINANCE)]

    def genotypes_of(self, entry: Array) -> Array:
        """(ends, samples): a term's latent genotypes."""
        shape = len(self.loci_of(entry)), self.cohort.sample_count
        return unpack_calls(entry[LATENT:], shape[0] * shape[1]).reshape(shape)

    def state_of(self, terms: list[tuple[int, int, int]], genotypes: dict[int, Array]) -> Array:
        """The state with these (locus, kind, partner) first, and their loci's genotypes."""
        state = self.empty_state()
        for entry, term in zip(state, terms, strict=False):
            entry[:LATENT] = term
            if self.sampled:
                pack_calls(
                    np.ravel([genotypes[locus] for locus in self.loci_of(entry)]), entry[LATENT:]
                )
        return state

    def genotype_chances(self, locus: int, earlier: dict[int, Array]) -> Array:
        """(samples, states): a locus's law, given the markers and the genotypes at earlier loci."""
        design, last = self.design, max(earlier, default=None)
        if last is None or design.chromosome[last] != design.chromosome[locus]:
            return self.cohort.probabilities[locus]
        return self.cohort.multipoint.transition(last, locus)[design.lanes, earlier[last]]

    def term_values(self, entry: Array) -> Array:
        design, values = self.design, np.ones(self.cohort.sample_count)
        for side, factor in enumerate(self.layout.factors[entry[TYPE]]):
            index = entry[PARTNER if side else ROW]
            if factor == ENVIRONMENT:
                values *= design.environments[index]
            elif factor != ABSENT and self.sampled:
                codings = self.cohort.codings[design.is_x[index], :, :, factor]
                values *= codings[design.lanes, self.genotypes_of(entry)[side]]
            elif factor != ABSENT:
                values *= design.expected[index, factor]
        return values

    def log_placement(self, entries: Array) -> float:
        """The log prior of a state's filled rows, given the counts it leaves in `layout.sites`."""
        sites, count = self.layout.sites, len(entries)
        if not all(map(self._is_term, entries)):
            return -np.inf
        sites.locus[:count], sites.kind[:count], sites.partner[:count] = entries[:, :LATENT].T
        log_density = placement_of(self.layout, count)
        return log_density + self._log_genotypes(entries) if self.sampled else log_density

    def _is_term(self, entry: Array) -> bool:
        if not 0 <= entry[TYPE] < len(self.kinds):
            return False
        locus, family = entry[ROW], self.layout.family[entry[TYPE]]
        environments = range(self.candidates[ENVIRONMENT_MAIN])
        partners = (range(1), range(locus + 1, self.variant_count), environments, environments)
        loci = range(1 if family == ENVIRONMENT_MAIN else self.variant_count)
        return int(locus) in loci and int(entry[PARTNER]) in partners[family]

    def _log_genotypes(self, entries: Array) -> float:
        ends = [
            end for e in entries for end in zip(self.loci_of(e), self.genotypes_of(e), strict=True)
        ]
        seen: dict[int, Array] = {}
        log_density, states = 0.0, self.cohort.probabilities.shape[2]
        for locus, genotypes in sorted(ends, key=lambda end: end[0]):
            if (genotypes >= states).any() or (genotypes != seen.get(locus, genotypes)).any():
                return -np.inf
            if locus not in seen:
                with np.errstate(divide="ignore"):
                    log_density += np.log(
                        self.genotype_chances(locus, seen)[self.design.lanes, genotypes]
                    ).sum()
                seen[locus] = genotypes
        return log_density
