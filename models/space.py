"""The space of models: which loci and types there can be, and how a state is stored.

A state is an integer matrix with a row for each slot: the locus's row of the .bim, its type, and
its latent calls. An empty slot holds -1, -1 and zeros. Loci may sit in any slots.
"""

import secrets
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..data.compiled import Array, inner, kernel
from ..data.errors import InputError
from ..data.planes import load_planes
from ..data.products import (
    CALLS_PER_WORD,
    Columns,
    Design,
    empty_columns,
    make_design,
    read_latent_calls,
    signed,
    take_products,
)
from ..data.reference import by_reference
from .codings import CODINGS, TYPES, additive_only

if TYPE_CHECKING:
    from ..data.cohort import Cohort

SIZES_PAST_SLOTS = 16
ROW, TYPE, CALLS = 0, 1, 2
EMPTY = -1
PSEUDO_TYPES = ("A", "H", "AH")


class Layout(NamedTuple):
    """The space, for compiled code. Tables by type have a second copy for additive-only SNPs."""

    rows: Array  # each variant's row of the .bim
    variant_of_row: Array  # and back; EMPTY for a row that was left out
    rare: Array  # 1 for an additive-only variant, else 0
    multiplicity: Array  # the candidates that each variant offers
    units: Array  # (type,): what a locus adds to the size that the prior counts
    allowed: Array  # (rare, type)
    kinds: Array  # (rare, type, 2): whose scale each term takes; EMPTY for no term
    codings: Array  # (rare, type, 2, 2): each term's value in heterozygotes and homozygotes
    reported: Array  # (rare, type): the position in `reported_types`


class ModelSpace(ABC):
    """What the spaces of cohorts and crosses share. A compiled graph finds one by its handle."""

    by_handle: ClassVar[weakref.WeakValueDictionary[int, Any]] = weakref.WeakValueDictionary()
    types: tuple[str, ...]
    kinds: tuple[str, ...]
    reported_types: tuple[str, ...]
    variant_count: int
    size_count: int  # how many sizes, from 0, a chain may ask the prior about

    def __init__(self, slots: int, fields: int) -> None:
        if slots < 1:
            raise InputError(f"`slots` must be at least 1, not {slots}.")
        self.slots, self.fields, self.handle = slots, fields, secrets.randbits(62)
        self.by_handle[self.handle] = self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_workspace"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.by_handle[self.handle] = self

    def empty_state(self) -> Array:
        state = np.zeros((self.slots, self.fields), np.int32)
        state[:, :CALLS] = EMPTY
        return state

    @abstractmethod
    def make_design(self, *, fixed_response: bool, threads: int | None) -> Any:
        """The data, for compiled code."""

    @abstractmethod
    def chain_parts(self, design: Any, slots: int) -> tuple[Any, Any]:
        """One chain's layout, and its empty columns."""


class Space(ModelSpace):
    """The candidates of a cohort under a set of types."""

    def __init__(
        self,
        cohort: "Cohort",
        types: Sequence[str],
        *,
        pseudo: bool = False,
        min_genotype_count: int,
        slots: int,
    ) -> None:
        self.cohort, self.pseudo, self.variant_count = cohort, pseudo, cohort.variant_count
        self.types = PSEUDO_TYPES if pseudo else _checked(types)
        self.kinds = tuple(kind for kind in CODINGS if kind in "".join(self.types))
        self.min_genotype_count, counts = min_genotype_count, cohort.expected_counts
        self.rare = additive_only(counts, min_genotype_count) | cohort.genotypes.from_dosages
        found = np.unique(self.rare)
        names = {self._reported(name, rare) for name in self.types for rare in found}
        self.reported_types = tuple(name for name in TYPES if name in names)
        self.call_words = -(-int(counts[:, 3].max()) // CALLS_PER_WORD)
        super().__init__(min(slots, cohort.variant_count), CALLS + self.call_words)
        self.layout = self._layout()
        self.candidates = int(self.layout.multiplicity.sum())
        self.size_count = (self.slots + SIZES_PAST_SLOTS) * int(self.layout.units.max())

    def __str__(self) -> str:
        return "pseudo" if self.pseudo else "/".join(self.types)

    def _reported(self, name: str, rare: bool) -> str:
        return "A" if rare else "AH" if self.pseudo and name == "H" else name

    def _layout(self) -> Layout:
        shape = (2, len(self.types))
        kinds, codings = np.full((*shape, 2), EMPTY), np.zeros((*shape, 2, 2))
        reported = np.zeros(shape, np.int8)
        for rare, position in np.ndindex(shape):
            name = self.types[position]
            for term, kind in enumerate("A" if rare else name):
                kinds[rare, position, term] = self.kinds.index(kind) if kind in self.kinds else 0
                codings[rare, position, term] = CODINGS[kind]
            if (label := self._reported(name, bool(rare))) in self.reported_types:
                reported[rare, position] = self.reported_types.index(label)
        allowed = np.ones(shape)
        allowed[1, 1:] = not self.pseudo
        rows = self.cohort.variants["row"].to_numpy().astype(np.int32)
        variant_of_row = np.full(rows.max() + 1, EMPTY, np.int32)
        variant_of_row[rows] = np.arange(len(rows))
        multiplicity = (1 + (self.pseudo & ~self.rare)).astype(np.int8)
        units = np.array([len(name) if self.pseudo else 1 for name in self.types])
        rare_flags = self.rare.astype(np.int8)
        return Layout(
            rows, variant_of_row, rare_flags, multiplicity, units, allowed, kinds, codings, reported
        )

    def make_design(self, *, fixed_response: bool, threads: int | None) -> Design:
        return make_design(self.cohort, fixed_response=fixed_response, threads=threads)

    def chain_parts(self, design: Design, slots: int) -> tuple[Layout, Columns]:
        return self.layout, empty_columns(design, slots)

    def state_of(self, variants: Array, types: Array, calls: Sequence[Array] = ()) -> Array:
        """The state with these loci in its first slots, and these values of their missing calls."""
        state = self.empty_state()
        state[: len(variants), ROW] = self.layout.rows[variants]
        state[: len(variants), TYPE] = types
        for slot, copies in enumerate(calls):
            pack_calls(copies, state[slot, CALLS:])
        return state

    def latent_calls(self, entry: Array) -> Array:
        """The copies that one slot gives its locus's missing calls, in the samples' order."""
        latent = self.cohort.expected_counts[self.layout.variant_of_row[entry[ROW]], 3]
        return unpack_calls(entry[CALLS:], int(latent))

    def call_priors(self, variant: int) -> Array:
        """(latent calls, 3): an uncertain call's probabilities, or else the SNP's frequencies."""
        genotypes, counts = self.cohort.genotypes, self.cohort.expected_counts[variant]
        frequencies = counts[:3] / counts[:3].sum()
        if not genotypes.uncertainty:
            return np.broadcast_to(frequencies, (counts[3], 3))
        given = genotypes.probabilities(variant)
        given = given[given.max(axis=1) < 1]
        return np.where(given.any(axis=1, keepdims=True), given, frequencies)

    def draw_calls(self, variant: int, rng: np.random.Generator) -> Array:
        """A variant's latent calls, drawn from their prior."""
        below = self.call_priors(variant)[:, :2].cumsum(axis=1)
        return (rng.random((len(below), 1)) >= below).sum(axis=1)

    @cached_property
    def _workspace(self) -> tuple[Design, Columns, Layout]:
        unrelated = replace(self.cohort, kinship=None)
        design = make_design(unrelated, fixed_response=True, tabulate=False)
        columns = empty_columns(design, self.slots)
        return by_reference(design), by_reference(columns), by_reference(self.layout)

    def load(self, state: Array) -> Columns:
        """The products of a state's loci, in the order of their slots."""
        _load_state(*self._workspace, state)
        return self._workspace[1]


def pack_calls(calls: Array, words: Array) -> None:
    """Write values from 0 to 2 into words that hold zeros."""
    word, place = np.divmod(np.arange(len(calls)), CALLS_PER_WORD)
    np.add.at(words, word, np.asarray(calls, np.int32) << 2 * place)


def unpack_calls(words: Array, count: int) -> Array:
    word, place = np.divmod(np.arange(count), CALLS_PER_WORD)
    return (words[word] >> 2 * place) & 3


def _checked(types: Sequence[str]) -> tuple[str, ...]:
    names = tuple(types.split(",") if isinstance(types, str) else types)
    names = tuple(name.strip().upper() for name in names)
    if not names or not set(names) <= set(TYPES) or len(set(names)) < len(names):
        raise InputError(
            f"Types must be distinct and among {', '.join(TYPES)}, but they are {list(names)}."
        )
    return names


@inner
def load_entry(design: Design, columns: Columns, slot: int, variant: int, entry: Array) -> None:
    """Load the locus of one row of a state into the next of the columns' slots."""
    load_planes(design.calls, variant, columns.planes[slot])
    if design.counts[variant, 3]:
        read_latent_calls(columns.planes[slot], columns.lanes, entry[CALLS:])


@kernel
def _load_state(design: Design, columns: Columns, layout: Layout, state: Array) -> None:
    for slot, position in enumerate(np.flatnonzero(state[:, ROW] != EMPTY)):
        entry = state[position]
        variant = signed(layout.variant_of_row[entry[ROW]])
        load_entry(design, columns, slot, variant, entry)
        take_products(design, columns, slot, variant)
