"""Stored draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.compiled import Array
from ..models.space import CALLS, EMPTY, ROW


class Draws(NamedTuple):
    """One draw to a row."""

    hyperparameters: Array
    states: Array
    variances: Array  # each slot's own variance; no columns if the model has none

    @staticmethod
    def join(parts: Sequence["Draws"], slots: int = 0) -> "Draws":
        """With as many slots as any part has, and at least `slots`."""
        hyperparameters, states, variances = zip(*parts, strict=True)
        empty = np.where(np.arange(states[0].shape[2]) < CALLS, EMPTY, 0)
        own = join_slots(variances, 1.0, slots if variances[0].size else 0)
        return Draws(np.concatenate(hyperparameters), join_slots(states, empty, slots), own)

    def take(self, chosen: Array | slice) -> "Draws":
        return Draws(*(np.ascontiguousarray(values[chosen]) for values in self))

    def compact(self) -> "Draws":
        """Put each draw's loci first, in the order of the .bim, and drop the slots never used."""
        rows = self.states[:, :, ROW]
        slots = max(int((rows != EMPTY).sum(axis=1).max()), 1)
        order = np.argsort(rows.astype(np.uint32), axis=1, kind="stable")[:, :slots]
        chosen = np.arange(len(rows))[:, None], order
        variances = self.variances[chosen] if self.variances.size else self.variances
        return self._replace(states=self.states[chosen], variances=variances)


def join_slots(parts: Sequence[Array], empty: Array | float, least: int = 0) -> Array:
    """Join (draws, slots, ...) arrays, and fill the slots that some of them lack."""
    slots, first = max(least, *(part.shape[1] for part in parts)), parts[0]
    joined, start = np.empty((sum(map(len, parts)), slots, *first.shape[2:]), first.dtype), 0
    for part in parts:
        rows, start = joined[start : start + len(part)], start + len(part)
        rows[:, : part.shape[1]], rows[:, part.shape[1] :] = part, empty
    return joined
