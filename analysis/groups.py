"""Groups of integers in compressed rows, and the draws that visit each variant or region."""

from typing import NamedTuple

import numpy as np

from ..data.compiled import Array, inner, kernel


class Groups(NamedTuple):
    """Group `i` is `members[offsets[i]:offsets[i + 1]]`, in ascending order."""

    offsets: Array
    members: Array


def runs(starts: Array, stops: Array) -> Groups:
    """The groups `range(start, stop)`."""
    sizes = stops - starts
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    return Groups(offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes))


def owners(groups: Groups, count: int) -> Groups:
    """For each of `range(count)`, the groups that hold it."""
    labels = np.repeat(np.arange(len(groups.offsets) - 1), np.diff(groups.offsets))
    offsets = np.concatenate([[0], np.cumsum(np.bincount(groups.members, minlength=count))])
    return Groups(offsets, labels[np.argsort(groups.members, kind="stable")])


def by_draw(slots: Array) -> Array:
    """A (chain, draw, slot) array with a row for each draw, chain after chain."""
    chains, draws, width = slots.shape
    return np.ascontiguousarray(slots).reshape(chains * draws, width)


def variant_visits(included: Array, variant_count: int) -> Groups:
    """For each variant, the draws that include it, numbered as the rows of `by_draw`."""
    itself = Groups(np.arange(variant_count + 1), np.arange(variant_count))
    return _visits(by_draw(included), itself, variant_count)


def group_visits(included: Array, groups: Groups, variant_count: int) -> Groups:
    """For each group of variants, the draws that include any of them."""
    return _visits(by_draw(included), owners(groups, variant_count), len(groups.offsets) - 1)


@inner
def _file_draws(included: Array, owner: Groups, ends: Array, latest: Array, out: Array) -> None:
    """Advance each group's end once for each draw that visits it, listing them if there is room."""
    latest[:] = -1
    for draw in range(len(included)):
        for variant in included[draw]:
            if variant < 0:
                continue
            for entry in range(owner.offsets[variant], owner.offsets[variant + 1]):
                group = owner.members[entry]
                if latest[group] != draw:
                    latest[group] = draw
                    if len(out):
                        out[ends[group]] = draw
                    ends[group] += 1


@kernel
def _visits(included: Array, owner: Groups, count: int) -> Groups:
    sizes, latest = np.zeros(count + 1, np.int64), np.empty(count, np.int32)
    _file_draws(included, owner, sizes[1:], latest, np.empty(0, np.int32))
    offsets = np.cumsum(sizes)
    draws = np.empty(offsets[-1], np.int32)
    _file_draws(included, owner, offsets.copy(), latest, draws)
    return Groups(offsets, draws)
