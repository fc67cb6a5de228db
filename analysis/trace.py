"""All that is kept of a run's draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.compiled import Array
from ..models.cross_space import CrossSpace
from ..models.space import EMPTY, ROW, TYPE, Space
from ..samplers.chain import Chain
from ..samplers.draws import Draws, join_slots
from ..samplers.effects import Effects
from .crosses.states import term_draws
from .crosses.term_draws import qtl_count
from .heritability import SCALARS, Described, describe_draws


class Trace(NamedTuple):
    """Compact draws with their effects. In a whole run, the chains follow one another."""

    draws: Draws
    described: Described
    statistics: dict[str, Array]
    chains: int = 1

    @staticmethod
    def of(
        space: Space | CrossSpace,
        workspace: tuple[Chain, Effects],
        draws: Draws,
        statistics: dict[str, Array],
        rng: np.random.Generator,
    ) -> "Trace":
        """A cross's size is its number of QTL, and an environment's effect is not heritable."""
        described = describe_draws(*workspace, draws, space.cohort.basis.shape[1], rng)
        if isinstance(space, CrossSpace):
            terms, scalars = term_draws(space, draws.states), described.scalars
            scalars[:, SCALARS.index("model_size")] = qtl_count(space.cohort, terms)
            genetic = described.shares * ~terms.has_kind("E")
            scalars[:, SCALARS.index("heritability")] = genetic.sum(axis=1, dtype=float)
        return Trace(draws, described, statistics)

    @staticmethod
    def join(parts: Sequence["Trace"], chains: int = 1) -> "Trace":
        draws = Draws.join([part.draws for part in parts])
        scalars, *by_slot = zip(*(part.described for part in parts), strict=True)
        statistics = {
            name: np.concatenate([part.statistics[name] for part in parts])
            for name in parts[0].statistics
        }
        described = Described(np.concatenate(scalars), *(join_slots(each, 0) for each in by_slot))
        return Trace(draws, described, statistics, chains)

    @property
    def length(self) -> int:
        """The draws in each chain."""
        return len(self.draws.states) // self.chains

    def take(self, chosen: slice) -> "Trace":
        """Some draws of a single chain."""
        described = Described(*(values[chosen] for values in self.described))
        statistics = {name: values[chosen] for name, values in self.statistics.items()}
        return Trace(self.draws.take(chosen), described, statistics)

    def by_chain(self, values: Array) -> Array:
        return values.reshape(self.chains, self.length, *values.shape[1:])

    def scalar(self, name: str) -> Array:
        values = self.by_chain(self.described.scalars[:, SCALARS.index(name)])
        return values.astype(np.int32) if name == "model_size" else np.ascontiguousarray(values)

    def variants(self, space: Space) -> Array:
        """(chain, draw, slot): positions in the cohort's variants, or EMPTY."""
        rows = self.by_chain(self.draws.states[:, :, ROW])
        return np.where(rows == EMPTY, EMPTY, space.layout.variant_of_row[rows])

    def reported_types(self, space: Space) -> Array:
        """(chain, draw, slot): positions in `space.reported_types`, or EMPTY."""
        types, layout = self.by_chain(self.draws.states[:, :, TYPE]), space.layout
        return np.where(
            types == EMPTY, EMPTY, layout.reported[layout.rare[self.variants(space)], types]
        )
