"""Learning a cross's proposals.

Main effects are weighed at every locus, and pairs on a coarse grid of cells, against the
residuals of a few draws. Those weights and the chain's visits make the tables, of where sites enter
and with which kinds of term.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import convolve

from ..data.compiled import Array
from ..models.cross_draws import draw_state, draw_terms
from ..models.cross_space import PARTNER, CrossSpace
from ..models.sites import ENVIRONMENT_MAIN, FAMILIES, MAIN, PAIR
from ..models.space import EMPTY, ROW, TYPE
from .cross_moves import MOVES, TOGGLE, CrossProposals
from .draws import Draws
from .proposals import make_table
from .target import Target
from .tuning import Tuning

MOVE_SHARES = {"add": 0.36, "remove": 0.36, "shift": 0.14, "switch": 0.02, "toggle": 0.12}
_FAMILY_SHARES = np.array([1.0, 1.0, 0.5, 0.1])
_USUAL_KIND, _USUAL_WEIGHT = 0.15, 0.002  # A kind's chance where little is known of a cell.
_MOST_ENTRY = 0.2  # No site takes more of the proposals, however strong it is.
_LEAST_EXIT = 0.05  # A site is seldom proposed for removal where one nearly always lies.
_CELL_CM, _MOST_CELLS, _MOST_POINTS, _SWEEP_DRAWS = 12.0, 200, 300, 3
_MOVES_PER_TERM, _LEAST_MOVES = 6, 20


@dataclass(kw_only=True)
class CrossTuning(Tuning):
    moves = MOVES
    cell_of: Array
    main_entry: Array  # each locus's chance of entering
    visits: Array  # of each locus, by any end
    site_visits: Array  # laid out as `CrossProposals.exit`
    kind_visits: Array  # and as `CrossProposals.kinds`
    site_entry: Array  # like the last two, but chances of entering
    kind_entry: Array

    @classmethod
    def start(cls, target: Target, log_steps: Array, tune: int) -> Self:
        space = target.space
        length = space.cohort.loci["length"].to_numpy()
        stretch = np.cumsum(length) // max(_CELL_CM, length.sum() / _MOST_CELLS)
        cell_of = np.unique(stretch + space.design.chromosome, return_inverse=True)[1]
        square = (cell_of[-1] + 1,) * 2
        return cls(
            tune=tune,
            log_steps=log_steps,
            entries=np.zeros((2, 0), np.float32),
            exits=np.zeros((2, 0), np.float32),
            cell_of=cell_of,
            main_entry=length / length.sum(),
            visits=np.zeros(len(length)),
            site_visits=np.zeros((*square, len(FAMILIES)), np.float32),
            kind_visits=np.zeros((*square, len(space.kinds)), np.float32),
            site_entry=np.zeros((*square, len(FAMILIES)), np.float32),
            kind_entry=np.zeros((*square, len(space.kinds)), np.float32),
        )

    @staticmethod
    def draw_start(target: Target, rng: np.random.Generator) -> Array:
        space, log_size = target.space, target.fields["log_size"].reshape(len(FAMILIES), -1)
        # Main effects come first, so cutting the list short keeps the hierarchy.
        return draw_state(space, draw_terms(space, log_size, rng)[: space.slots], rng)

    def proposals(self, target: Target) -> CrossProposals:
        space, length = target.space, target.space.layout.length
        draws, cell_length = max(self.weight, 1), np.bincount(self.cell_of, length)
        nearby = np.hanning(9)
        presence = _smooth(self.visits, nearby) / _smooth(length, nearby) * length / draws
        sites, kinds = (_around(each / draws) for each in (self.site_visits, self.kind_visits))
        leaving = np.maximum(1.0 - sites, _LEAST_EXIT)
        visits = self.site_visits / draws * leaving
        cells = np.triu(self.site_entry[:, :, PAIR]) + 0.1 * visits[:, :, PAIR]
        sites, kinds = sites + _around(self.site_entry), kinds + _around(self.kind_entry)
        kinds += _USUAL_WEIGHT * _USUAL_KIND
        kinds /= sites[:, :, space.layout.family] + _USUAL_WEIGHT
        families = _FAMILY_SHARES * (space.candidates > 0)
        moves = np.array([MOVE_SHARES[move] for move in MOVES])
        moves[TOGGLE] *= space.cohort.kind == "f2"  # Other crosses' sites have one kind of term.
        return CrossProposals(
            entry=make_table(self.main_entry + 0.05 * presence, length),
            presence=make_table(presence + self.main_entry, length),
            cells=make_table((cells + cells.T).ravel(), np.outer(cell_length, cell_length).ravel()),
            exit=leaving,
            kinds=np.clip(kinds, 0.1, 0.9),
            cell_of=self.cell_of,
            cell_starts=np.searchsorted(self.cell_of, np.arange(len(cells) + 1)),
            families=families / families.sum(),
            moves=moves / moves.sum(),
            steps=np.exp(self.log_steps),
            moves_per_round=int(_LEAST_MOVES + _MOVES_PER_TERM * self.mean_size),
        )

    def _visit(self, target: Target, entries: Array) -> None:
        family = target.space.layout.family[entries[:, TYPE]]
        pairs = entries[family == PAIR]
        self.visits[entries[family != ENVIRONMENT_MAIN, ROW]] += 1
        self.visits[pairs[:, PARTNER]] += 1
        cells = self.cell_of[entries[:, ROW]], self.cell_of[entries[:, PARTNER] * (family == PAIR)]
        self.site_visits[*cells, family] += 1
        self.kind_visits[*cells, entries[:, TYPE]] += 1

    def _sweep(self, target: Target, draws: Draws, rng: np.random.Generator) -> None:
        space, expected = target.space, target.space.design.expected
        layout, states = space.layout, draws.states[-_SWEEP_DRAWS:]
        residuals = np.array([_residual(space, state) for state in states])
        shares = layout.length / layout.length.sum()
        points = np.arange(0, len(shares), -(-len(shares) // _MOST_POINTS))
        centres, cell_shares = expected[points], np.bincount(self.cell_of, shares)
        in_cell = self.cell_of[points] == np.arange(len(cell_shares))[:, None]
        averaging = in_cell / np.maximum(in_cell.sum(axis=1, keepdims=True), 1)
        odds: dict[int, list[Array]] = {MAIN: [], PAIR: []}
        for kind, (first, second) in enumerate(layout.factors):
            variance = target.fields["effect_scale"][kind] ** 2
            if layout.family[kind] == MAIN:
                codings = expected[:, first]
                products, squares = residuals @ codings.T, (codings**2).sum(axis=1)
                odds[MAIN].append(_bayes_factors(products, squares, variance))
            elif layout.family[kind] == PAIR:
                products = (residuals[:, None] * centres[:, first]) @ centres[:, second].T
                squares = centres[:, first] ** 2 @ (centres[:, second] ** 2).T
                odds[PAIR].append(_bayes_factors(products, squares, variance))
        sites = _site_odds(odds[MAIN])
        chances = _entry_chances(sites, shares)
        self.main_entry = chances[0]
        by_cell = np.array([np.bincount(self.cell_of, each) for each in chances])
        self.site_entry[:, 0, MAIN] = by_cell[0]
        self.kind_entry[:, 0, layout.family == MAIN] = by_cell[1:].T
        if odds[PAIR]:
            sites = averaging @ _site_odds(odds[PAIR]) @ averaging.T
            chances = _entry_chances(sites, np.outer(cell_shares, cell_shares))
            self.site_entry[:, :, PAIR] = chances[0]
            self.kind_entry[:, :, layout.family == PAIR] = np.moveaxis(chances[1:], 0, 2)

    def _discount(self, factor: float) -> None:
        for tally in (self.visits, self.site_visits, self.kind_visits):
            tally *= factor


def _around(by_cell: Array) -> Array:
    return convolve(by_cell.astype(float), np.ones((3, 3, 1)), mode="constant")


def _smooth(values: Array, window: Array) -> Array:
    return np.convolve(values, window)[len(window) // 2 :][: len(values)]


def _residual(space: CrossSpace, state: Array) -> Array:
    """What a state's terms leave of the trait, by least squares, with a variance of 1."""
    cross = space.cohort
    columns = [cross.trait, *map(space.term_values, state[state[:, ROW] != EMPTY])]
    trait, *terms = cross.residualise(np.transpose(columns)).T
    matrix = np.reshape(terms, (len(terms), len(trait))).T
    residual = trait - matrix @ np.linalg.lstsq(matrix, trait)[0]
    return residual / max(residual.std(), 1e-3 * trait.std())


def _bayes_factors(products: Array, squares: Array, variance: float) -> Array:
    growth = 1 + variance * squares
    return np.exp(np.minimum(variance * products**2 / growth / 2, 100)) / np.sqrt(growth)


def _site_odds(by_kind: list[Array]) -> Array:
    """Sites' Bayes factors, and then the part of them from sets with each kind of term."""
    kinds = np.array(by_kind)
    every = (1 + kinds).prod(axis=0)
    return np.array([every - 1, *every * kinds / (1 + kinds)]) / (2 ** len(kinds) - 1)


def _entry_chances(odds: Array, shares: Array) -> Array:
    """`_site_odds`, times the prior's shares, capped, and averaged over the draws."""
    odds = odds * shares
    return (odds / np.maximum(odds[0] / _MOST_ENTRY, 1)).mean(axis=1)
