"""The Markov law of a cross's genotypes, given the markers.

Between two markers all samples share the same transitions. So only the markers have tables with a
value for each sample, and those stay in the processor's cache however fine the grid is.
"""

from typing import NamedTuple

import numpy as np

from .algebra import aligned_copy, aligned_zeros
from .compiled import Array, inlined, inner
from .inheritance import Multipoint

ABSENT = -1
_STATES = 3
_LEFT, _RIGHT, _SPARE = range(3)
_ONES = -1  # the last row of `ahead`
_HORIZON_STARTS, _HORIZON_REACH = 256, 50
_INDEPENDENT = 1e-6  # About what single precision loses over a stretch of the map.
_STRIDE = 32  # Rows hold whole strides of samples, so that their loops have no scalar tail.


class GenotypeLaw(NamedTuple):
    """Matrices are (3, 3), from a row's genotype to a column's. Tables are (3, samples)."""

    marker_of: Array  # (loci,): the last marker at or before each
    steps: Array  # each locus's matrix from the locus before,
    from_marker: Array  # from its marker,
    to_next: Array  # and to the next marker
    probabilities: Array  # each marker's table
    ahead: Array  # likewise: the likelihood of the calls from it on, to scale
    undone: Array  # likewise: the reciprocal of that of the calls after it
    tree: Array  # (2 markers, 3, 3, samples): node markers + m leads into m; node i is 2i, 2i + 1
    horizon: Array  # the first locus whose genotypes are independent of each one's


class LawWork(NamedTuple):
    messages: Array  # three tables
    matrix: Array
    nodes: Array


def make_law(multipoint: Multipoint, is_marker: Array, chromosome: Array) -> GenotypeLaw:
    """The first locus must be a marker."""
    steps, states = multipoint.steps, multipoint.steps.shape[1]
    markers, marker_of = np.flatnonzero(is_marker), is_marker.cumsum() - 1
    from_marker, to_next = np.empty((2, *steps.shape))
    to_next[-1] = np.eye(states)
    for locus, step in enumerate(steps):
        from_marker[locus] = np.eye(states) if is_marker[locus] else from_marker[locus - 1] @ step
    for locus in range(len(steps) - 1, 0, -1):
        to_next[locus - 1] = steps[locus] if is_marker[locus] else steps[locus] @ to_next[locus]
    probabilities, ahead = multipoint.probabilities[markers], multipoint.ahead[markers]
    between = np.concatenate([steps[:1], to_next[markers[:-1]]])
    leaves = _by_sample(Multipoint(probabilities, between, ahead).transitions())
    tree = aligned_zeros((2 * len(leaves), *leaves.shape[1:]), np.float32)
    tree[len(leaves) :] = leaves
    for node in range(len(markers) - 1, 0, -1):
        np.einsum("abi,bci->aci", tree[2 * node], tree[2 * node + 1], out=tree[node])
    ahead = np.concatenate([ahead, np.ones_like(ahead[:1])])
    undone = 1 / (ahead[1:] @ to_next[markers].mT)
    tables = [_by_sample(table) for table in (probabilities, ahead, undone)]
    reach = _horizon(leaves, tables[0], chromosome[markers])
    horizon = np.r_[markers, len(steps)][np.r_[reach, len(markers)][marker_of + ~is_marker]]
    pad = (0, _STATES - states)
    matrices = np.pad([steps, from_marker, to_next], [(0, 0), (0, 0), pad, pad]).astype(np.float32)
    horizon = np.minimum(horizon, np.searchsorted(chromosome, chromosome, "right"))
    return GenotypeLaw._make([marker_of, *matrices, *tables, tree, horizon])


def _by_sample(values: Array) -> Array:
    """(rows, samples, states...) with the samples last, padded to three states and to strides."""
    values = np.moveaxis(values, 1, -1)
    states = [(0, _STATES - length) for length in values.shape[1:-1]]
    padded = np.pad(values, [(0, 0), *states, (0, -values.shape[-1] % _STRIDE)])
    return aligned_copy(padded, np.float32)


def _horizon(steps: Array, probabilities: Array, chromosome: Array) -> Array:
    """A few typed markers between two markers leave them independent, which saves work.

    What is independent of one marker is so of all before it, so a sample of them is enough to try.
    """
    horizon = np.searchsorted(chromosome, chromosome, "right")
    for start in range(0, len(steps) - 1, len(steps) // _HORIZON_STARTS + 1):
        product, possible = steps[start + 1].astype(float), probabilities[start, :, None] > 0
        for marker in range(start + 2, min(horizon[start], start + _HORIZON_REACH)):
            product = np.einsum("abi,bci->aci", product, steps[marker])
            spread = np.where(possible, product, 0).max(0) - np.where(possible, product, 1).min(0)
            if spread.max() < _INDEPENDENT:
                horizon[: start + 1] = np.minimum(horizon[: start + 1], marker)
                break
    return horizon


def empty_law_work(law: GenotypeLaw) -> LawWork:
    messages = aligned_zeros((3, *law.ahead.shape[1:]), np.float32)
    return LawWork(messages, np.zeros((_STATES, _STATES), np.float32), np.zeros(128, np.int64))


@inner
def _list_nodes(markers: int, start: int, end: int, nodes: Array) -> int:
    """List, in order, the tree's nodes that lead from marker `start` to marker `end`."""
    low, high, count, later = start + 1 + markers, end + 1 + markers, 0, len(nodes)
    while low < high:
        if low & 1:
            nodes[count], count = low, count + 1
        if high & 1:
            nodes[later - 1], later = high - 1, later - 1
        low, high = (low + 1) >> 1, high >> 1
    for position in range(later, len(nodes)):
        nodes[count], count = nodes[position], count + 1
    return count


@inlined
def _into(matrix: Array, state: int, side: int) -> tuple[np.float32, np.float32, np.float32]:
    """The entries that lead to a state, for a message from that side."""
    if side == _LEFT:
        return matrix[0, state], matrix[1, state], matrix[2, state]
    return matrix[state, 0], matrix[state, 1], matrix[state, 2]


@inner
def _step_from_known(known: Array, matrix: Array, table: Array, side: int, out: Array) -> None:
    """Carry known genotypes through a matrix, and weigh the result by a table."""
    for state in range(_STATES):
        (first, second, third), weights, row = _into(matrix, state, side), table[state], out[state]
        for sample in range(len(row)):
            entry = first if known[sample] == 0 else second if known[sample] == 1 else third
            row[sample] = entry * weights[sample]


@inner
def _step_through_node(message: Array, node: Array, side: int, out: Array) -> None:
    for state in range(_STATES):
        if side == _LEFT:
            first, second, third = node[0, state], node[1, state], node[2, state]
        else:
            first, second, third = node[state, 0], node[state, 1], node[state, 2]
        row = out[state]
        for sample in range(len(row)):
            total = message[0, sample] * first[sample] + message[1, sample] * second[sample]
            row[sample] = total + message[2, sample] * third[sample]


@inner
def _step_from_marker(message: Array, table: Array, matrix: Array, side: int, out: Array) -> None:
    """Weigh a message by a table, and carry it through a matrix."""
    for state in range(_STATES):
        (first, second, third), row = _into(matrix, state, side), out[state]
        for sample in range(len(row)):
            total = first * message[0, sample] * table[0, sample]
            total += second * message[1, sample] * table[1, sample]
            row[sample] = total + third * message[2, sample] * table[2, sample]


@inner
def _multiply_steps(steps: Array, out: Array) -> None:
    for state in range(_STATES):
        row = _into(steps[0], state, _RIGHT)
        for step in steps[1:]:
            row = (
                row[0] * step[0, 0] + row[1] * step[1, 0] + row[2] * step[2, 0],
                row[0] * step[0, 1] + row[1] * step[1, 1] + row[2] * step[2, 1],
                row[0] * step[0, 2] + row[1] * step[1, 2] + row[2] * step[2, 2],
            )
        out[state, 0], out[state, 1], out[state, 2] = row


@inlined
def _step_to_locus(law: GenotypeLaw, locus: int, side: int, message: Array, out: Array) -> None:
    """From the marker on that side. A message there counts every call, and `undone` takes back
    those that the other side will count.
    """
    marker = law.marker_of[locus]
    if side == _LEFT:
        _step_from_marker(message, law.undone[marker], law.from_marker[locus], side, out)
    else:
        _step_from_marker(message, law.ahead[marker + 1], law.to_next[locus], side, out)


@inner
def _send(law: GenotypeLaw, work: LawWork, locus: int, flank: int, known: Array, side: int) -> None:
    """Set a side's message: how its calls, and any known flank, weigh each genotype at a locus."""
    messages, ones = work.messages, law.ahead[_ONES]
    if flank == ABSENT:
        start = law.probabilities[law.marker_of[locus]] if side == _LEFT else ones
        _step_to_locus(law, locus, side, start, messages[side])
        return
    low, high = min(flank, locus), max(flank, locus)
    first, last = law.marker_of[low] + 1, law.marker_of[high]
    if first > last:
        _multiply_steps(law.steps[low + 1 : high + 1], work.matrix)
        _step_from_known(known, work.matrix, ones, side, messages[side])
        return
    count = _list_nodes(len(law.undone), first, last, work.nodes)
    source, target = (side, _SPARE) if count & 1 else (_SPARE, side)
    if side == _LEFT:
        _step_from_known(known, law.to_next[flank], law.ahead[first], side, messages[source])
    else:
        _step_from_known(known, law.from_marker[flank], law.undone[last], side, messages[source])
    for position in range(count):
        node = law.tree[work.nodes[position if side == _LEFT else count - 1 - position]]
        _step_through_node(messages[source], node, side, messages[target])
        source, target = target, source
    _step_to_locus(law, locus, side, messages[source], messages[target])


@inlined
def _scramble(bits: np.uint32) -> np.uint32:
    """Two rounds of xorshift and multiplication, with the constants of Wellons's lowbias32."""
    bits = np.uint32((bits ^ bits >> np.uint32(16)) * np.uint32(0x7FEB352D))
    return np.uint32((bits ^ bits >> np.uint32(15)) * np.uint32(0x846CA68B))


@inlined
def _uniform(keys: tuple[np.uint32, np.uint32], sample: int) -> np.float32:
    """A hash of the sample under random keys, which unlike a generator can be vectorised."""
    bits = _scramble(np.uint32(_scramble(np.uint32(sample + keys[0])) + keys[1]))
    return np.float32(np.int32(bits >> np.uint32(9))) * np.float32(2.0**-23) + np.float32(2.0**-24)


@inner
def draw_genotypes(
    law: GenotypeLaw,
    work: LawWork,
    locus: int,
    flanks: tuple[int, int],
    flanking: tuple[Array, Array],
    out: Array,
) -> None:
    """Draw a locus's genotypes given the markers and those `flanking` it, or ABSENT, each side."""
    for side in range(2):
        _send(law, work, locus, flanks[side], flanking[side], side)
    left, right = work.messages[_LEFT], work.messages[_RIGHT]
    keys = np.uint32(np.random.random() * 2**32), np.uint32(np.random.random() * 2**32)
    for sample in range(len(out)):
        first = left[0, sample] * right[0, sample]
        two = first + left[1, sample] * right[1, sample]
        position = _uniform(keys, sample) * (two + left[2, sample] * right[2, sample])
        out[sample] = np.uint8(position > first) + np.uint8(position > two)
