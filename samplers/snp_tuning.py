"""Learning a cohort's proposals.

A variant is best proposed for entry as often as it would enter, and a locus for removal as often
as it would leave: then most proposals are accepted. Both rates start from single-SNP
probabilities, are revised by Rao-Blackwell sweeps, and learn from every add and removal that is
judged. Each table keeps a floor, so that nothing is out of reach.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..data.compiled import Array
from ..models.space import EMPTY, ROW
from .attempts import ACCEPTED, TRIED
from .conditional import TYPES, sum_conditionals
from .draws import Draws
from .proposals import make_table
from .snp_moves import MOVES, REACHES, SWAP, SWITCH, Proposals
from .target import Target
from .tuning import Tuning
from .windows import empty_window

MOVE_SHARES = {
    "add": 0.24,
    "remove": 0.24,
    "swap": 0.02,
    "shift": 0.34,
    "switch": 0.04,
    "split": 0.06,
    "merge": 0.06,
}
_RENEWALS = 5.0  # for each switch, where loci have their own variances
_MOVES_PER_LOCUS, _LEAST_MOVES = 4, 30
_WINDOW_LOCI, _LEAST_WINDOWS, _SWEEP_MOVES_PER_LOCUS = 8, 5, 16
_LEAST_SWEEPS, _LOCI_PER_SWEEP = 2, 160  # More loci make the rest of a draw dearer than a sweep.
_DISTANT_SWAPS = 100  # Beside windows, only a swap can do what they cannot.
_SPREAD = 0.15  # of a variant's presence, over the neighbours within each of the longer reaches
_SWEPT_SHARE, _LEAST_SWEPT = 0.08, 10_000


@dataclass(kw_only=True)
class SnpTuning(Tuning):
    moves, window = MOVES, empty_window
    types: Array  # each variant's Rao-Blackwell probability of each type
    swept_entry: Array  # the part of their sum that comes from draws without the variant
    visits: Array

    @classmethod
    def start(cls, target: Target, log_steps: Array, tune: int) -> Self:
        if target.first_sweep is None:  # At the initial point, which usually has no loci.
            draws = Draws(*(values[None] for values in target.draw_of(target.initial_point)))
            every, rng = np.arange(target.space.variant_count), np.random.default_rng(0)
            target.first_sweep = _type_probabilities(target, draws, every, rng)
        variants = len(target.first_sweep)
        return cls(
            tune=tune,
            log_steps=log_steps,
            entries=np.zeros((2, variants), np.float32),
            exits=np.zeros((2, variants), np.float32),
            types=target.first_sweep,
            swept_entry=_row_sums(target.first_sweep),
            visits=np.zeros(variants, np.float32),
        )

    @staticmethod
    def draw_start(target: Target, rng: np.random.Generator) -> Array:
        space, fields = target.space, target.fields
        possible = np.flatnonzero(
            fields["weight"] if len(fields["weight"]) else space.layout.multiplicity
        )
        log_size = fields["log_size"][: min(space.slots, len(possible)) + 1]
        size = np.argmax(log_size + rng.gumbel(size=len(log_size)))
        variants = rng.choice(possible, size, replace=False)
        kind = np.argmax(fields["type_probabilities"]) if len(fields["type_probabilities"]) else 0
        calls = [space.draw_calls(variant, rng) for variant in variants]
        return space.state_of(variants, np.full(size, kind), calls)

    def proposals(self, target: Target) -> Proposals:
        layout, swept = target.space.layout, _row_sums(self.types)
        presence = (swept + self.visits / self.weight) / 2 if self.weight else swept
        entry = (self.swept_entry + self.entries[ACCEPTED]) / (1 + self.entries[TRIED])
        leaving = (1 + self.exits[ACCEPTED]) / (1 + self.exits[TRIED])
        floor = (0.2 * layout.allowed / layout.allowed.shape[1]).astype(np.float32)
        types = self.types * (0.8 / (swept[:, None] + 1e-30))
        types += floor.take(layout.rare, axis=0)
        types /= _row_sums(types)[:, None]
        moves = np.array([MOVE_SHARES[move] for move in MOVES])
        renewals = _RENEWALS * moves[SWITCH] * bool(target.variances_name)
        moves[SWITCH] = moves[SWITCH] * (layout.allowed.shape[1] > 1) + renewals
        size, sweeps, shares = self.mean_size, self._sweeps(target), moves / moves.sum()
        round_moves = _DISTANT_SWAPS if sweeps else int(_LEAST_MOVES + _MOVES_PER_LOCUS * size)
        return Proposals(
            entry=make_table(entry),
            presence=make_table(_with_neighbours(presence)),
            exit=np.maximum(leaving, 0.02),
            unrest=0.02 + np.sqrt(presence * np.clip(1 - presence, 0, 1)),
            types=types,
            moves=1.0 * (np.arange(len(MOVES)) == SWAP) if sweeps else shares,
            steps=np.exp(self.log_steps),
            moves_per_round=round_moves,
            sweeps=sweeps,
            sweep_moves=int(_SWEEP_MOVES_PER_LOCUS * size),
            windows=int(size / _WINDOW_LOCI),
            window_moves=shares,
            renewals=renewals / moves[SWITCH] if renewals else 0.0,
        )

    def _sweeps(self, target: Target) -> int:
        """A scale that depends on the included set would tie each window to all the others."""
        if self.mean_size < _LEAST_WINDOWS * _WINDOW_LOCI or len(target.fields["variance_share"]):
            return 0
        if self.draws < self.tune or target.latent_name:  # Liabilities mix more slowly than loci.
            return 1
        return max(_LEAST_SWEEPS, int(self.mean_size / _LOCI_PER_SWEEP))

    def _visit(self, target: Target, entries: Array) -> None:
        self.visits[target.space.layout.variant_of_row[entries[:, ROW]]] += 1

    def _sweep(self, target: Target, draws: Draws, rng: np.random.Generator) -> None:
        if self.is_first_sweep or len(self.types) <= _LEAST_SWEPT:
            self.types = _type_probabilities(target, draws, np.arange(len(self.types)), rng)
        else:  # A variant that had no support then is not worth its share of the time.
            count = max(_LEAST_SWEPT, int(_SWEPT_SHARE * len(self.types)))
            some = np.sort(np.argpartition(_row_sums(self.types), -count)[-count:])
            self.types[some] = _type_probabilities(target, draws, some, rng)
        swept, rows = _row_sums(self.types), draws.states[:, :, ROW]
        included = np.zeros_like(swept)
        np.add.at(included, target.space.layout.variant_of_row[rows[rows != EMPTY]], 1 / len(rows))
        self.swept_entry = np.maximum(swept - included, 0.02 * swept)

    def _discount(self, factor: float) -> None:
        for tally in (self.visits, self.entries, self.exits):
            tally *= factor


def _with_neighbours(presence: Array) -> Array:
    """While a proxy is in, a sweep gives no weight to the variant that it stands for. The table's
    own floor thins out with the number of variants, so shifts might never find that one.
    """
    spread = sum(uniform_filter1d(presence, 2 * reach + 1) for reach in REACHES[1:])
    return presence + _SPREAD * np.maximum(spread, 0)


def _row_sums(matrix: Array) -> Array:
    return np.einsum("vt->v", matrix)  # Several times faster than `sum` on such short rows.


def _type_probabilities(
    target: Target, draws: Draws, variants: Array, rng: np.random.Generator
) -> Array:
    sums = sum_conditionals(target, draws, variants, rng)[:, TYPES:]
    return np.nan_to_num(sums.astype(np.float32) / len(draws.states), copy=False)
