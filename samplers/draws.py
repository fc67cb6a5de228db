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
    def join(parts: Sequence["Draws"]) -> "Draws":
        slots = max(part.states.shape[1] for part in parts)
        widened = (part.widen(slots) for part in parts)
        return Draws(*(np.concatenate(values) for values in zip(*widened, strict=True)))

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

    def widen(self, slots: int) -> "Draws":
        states = pad_slots(self.states, slots, 0)
        states[:, self.states.shape[1] :, :CALLS] = EMPTY
        variances = pad_slots(self.variances, slots, 1.0) if self.variances.size else self.variances
        return self._replace(states=states, variances=variances)


def pad_slots(values: Array, slots: int, fill: float) -> Array:
    """Widen a (draws, slots, ...) array."""
    padded = np.full((len(values), slots, *values.shape[2:]), fill, values.dtype)
    padded[:, : values.shape[1]] = values
    return padded
