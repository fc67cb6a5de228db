"""Learning the proposals during tuning.

A variant is best proposed for entry as often as it would enter, and a locus for removal as often
as it would leave: then most proposals are accepted. Both rates start from single-SNP
probabilities, are revised by Rao-Blackwell sweeps, and learn from every add and removal that is
judged. Each table keeps a floor, so that nothing is out of reach.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..data.compiled import Array
from ..models.space import EMPTY, ROW
from .conditional import TYPES, sum_conditionals
from .draw import ACCEPTED, TRIED, Record
from .draws import Draws
from .proposals import Proposals, Table, make_table
from .target import Target

MOVE_SHARES = {
    "add": 0.22,
    "remove": 0.22,
    "swap": 0.02,
    "shift": 0.32,
    "switch": 0.04,
    "split": 0.09,
    "merge": 0.09,
}
_WINDOW_ENDS = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # as shares of the tuning
_SWEEP_ENDS = (1 / 8, 1 / 2)
_SWEEP_DRAWS = 8
_MOVES_PER_LOCUS, _LEAST_MOVES = 5, 50
_BEST_ACCEPTANCE = 0.44


@dataclass
class Adaptation:
    """One chain's estimates, for each variant."""

    tune: int
    swept: Array  # the Rao-Blackwell estimate of inclusion
    swept_entry: Array  # the part of it from draws that leave the variant out
    types: Array
    visits: Array  # the tuning draws that included it, the earlier ones discounted
    entries: Array  # as in Record
    exits: Array
    log_steps: Array
    draws: int = 0
    weight: float = 0.0  # the discounted number of draws behind `visits`
    recent: list[tuple[Array, Array, Array]] = field(default_factory=list)

    @classmethod
    def start(cls, single_snp: Array, owned: Array, tune: int) -> Self:
        """`single_snp` holds each variant's probability of each type, with no other loci."""
        swept = single_snp.sum(axis=1)
        visits, entries, exits = (
            np.zeros((*rows, len(swept)), np.float32) for rows in ((), (2,), (2,))
        )
        log_steps = np.where(owned, 0.0, -np.inf)
        return cls(tune, swept, swept, single_snp, visits, entries, exits, log_steps)

    def observe(
        self,
        target: Target,
        draw: tuple[Array, Array, Array],
        record: Record,
        rng: np.random.Generator,
    ) -> bool:
        """Learn from a tuning draw. Return whether the proposals are due to be made again."""
        self.draws += 1
        self.weight += 1
        rows = draw[1][:, ROW]
        self.visits[target.space.layout.variant_of_row[rows[rows != EMPTY]]] += 1
        tried, accepted = record.hyperparameters
        self.log_steps += (accepted / np.maximum(tried, 1) - _BEST_ACCEPTANCE) / self.draws**0.5
        if self.draws % max(self.tune // (16 * _SWEEP_DRAWS), 1) == 0:
            self.recent = [*self.recent[1 - _SWEEP_DRAWS :], draw]
        if self._ends(_SWEEP_ENDS):
            self._sweep(target, Draws(*map(np.array, zip(*self.recent, strict=True))), rng)
        if due := self._ends(_WINDOW_ENDS):
            discount = 0.2 if self.draws <= self.tune / 8 else 0.8  # Early draws are far from home.
            for tally in (self.visits, self.entries, self.exits):
                tally *= discount
            self.weight *= discount
        return due

    def _ends(self, shares: tuple[float, ...]) -> bool:
        return any(self.draws == int(np.ceil(share * self.tune)) for share in shares)

    def _sweep(self, target: Target, draws: Draws, rng: np.random.Generator) -> None:
        self.types = type_probabilities(target, draws, rng)
        self.swept = self.types.sum(axis=1)
        rows = draws.states[:, :, ROW]
        included = np.zeros_like(self.swept)
        np.add.at(included, target.space.layout.variant_of_row[rows[rows != EMPTY]], 1 / len(rows))
        self.swept_entry = np.maximum(self.swept - included, 0.02 * self.swept)

    def proposals(self, target: Target) -> Proposals:
        layout = target.space.layout
        presence = (self.swept + self.visits / self.weight) / 2 if self.weight else self.swept
        entry = (self.swept_entry + self.entries[ACCEPTED]) / (1 + self.entries[TRIED])
        leaving = (1 + self.exits[ACCEPTED]) / (1 + self.exits[TRIED])
        allowed = layout.allowed[layout.rare].astype(np.float32)
        types = 0.8 * self.types / (self.swept[:, None] + 1e-30) + 0.2 * allowed / allowed.shape[1]
        size = self.visits.sum() / max(self.weight, 1)
        return Proposals(
            entry=_flattened(entry),
            presence=_flattened(presence),
            exit=np.maximum(leaving, 0.02),
            unrest=0.02 + np.sqrt(presence * np.clip(1 - presence, 0, 1)),
            types=types / types.sum(axis=1, keepdims=True, dtype=float),
            moves=np.array(list(MOVE_SHARES.values())),
            steps=np.exp(self.log_steps),
            moves_per_round=int(_LEAST_MOVES + _MOVES_PER_LOCUS * size),
        )


def type_probabilities(target: Target, draws: Draws, rng: np.random.Generator) -> Array:
    variants = np.arange(target.space.cohort.variant_count)
    sums = sum_conditionals(target, draws, variants, rng)[:, TYPES:]
    return np.nan_to_num(sums / len(draws.states)).astype(np.float32)


def _flattened(rates: Array) -> Table:
    """Mostly the rates themselves, and partly their square roots and a uniform floor."""
    rates = rates.astype(float) + 1e-30
    roots = np.sqrt(rates)
    return make_table(0.75 * rates / rates.sum() + 0.2 * roots / roots.sum() + 0.05 / len(rates))
