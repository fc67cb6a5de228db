"""PyTensor operations that look a state up in the genotypes.

They return only what no hyperparameter affects. The scales stay symbolic, so NUTS has gradients.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, singledispatch
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from ..data.compiled import Array
from ..data.products import CALLS_PER_WORD, RESPONSE
from .space import CALLS, EMPTY, ROW, TYPE, Space
from .subsets import log_subsets

type Tensor = Any

_WORKSPACE_LOCK = threading.Lock()  # Chains in threads share their space's one workspace.


class Members(NamedTuple):
    """The loci of a state."""

    variants: Tensor
    types: Tensor
    log_calls: Tensor  # the latent calls' log prior; minus infinity for an impossible state


class Terms(NamedTuple):
    """The terms of a state, which are the columns of X."""

    slots: Tensor
    variants: Tensor
    kinds: Tensor
    loci: Tensor  # the distinct variants
    gram: Tensor  # X'MX
    products: Tensor  # X'My


class TermList(NamedTuple):
    """The same terms, before any genotype is read."""

    slots: Array
    variants: Array
    kinds: Array
    loci: Array
    locus: Array  # each term's position in `loci`
    codings: Array


def _possible(space: Space, state: Array) -> bool:
    layout, filled = space.layout, state[:, ROW] != EMPTY
    rows, types = state[filled, ROW], state[filled, TYPE]
    if (rows < 0).any() or (rows >= len(layout.variant_of_row)).any():
        return False
    variants = layout.variant_of_row[rows]
    if (variants == EMPTY).any() or not np.isin(types, range(len(space.types))).all():
        return False
    calls = state[filled, CALLS:, None] >> 2 * np.arange(CALLS_PER_WORD)
    allowed = layout.allowed[layout.rare[variants], types].all()
    return bool(allowed and len(set(rows)) == len(rows) and (calls & 3 < 3).all())


def _members(space: Space, state: Array) -> Members:
    if not _possible(space, state):
        return Members(np.empty(0, np.int64), np.empty(0, np.int64), np.array(-np.inf))
    entries = state[state[:, ROW] != EMPTY]
    variants = space.layout.variant_of_row[entries[:, ROW]].astype(np.int64)
    log_calls = 0.0
    for entry, variant in zip(entries, variants, strict=True):
        if space.cohort.expected_counts[variant, 3]:
            chances = np.choose(space.latent_calls(entry), space.call_priors(variant).T)
            with np.errstate(divide="ignore"):
                log_calls += np.log(chances).sum()
    return Members(variants, entries[:, TYPE].astype(np.int64), np.array(log_calls))


@singledispatch
def list_terms(space: Any, state: Array) -> TermList:
    loci, types, _ = _members(space, state)
    terms = terms_of(space, loci, types)
    return terms._replace(slots=np.flatnonzero(state[:, ROW] != EMPTY)[terms.locus])


def terms_of(space: Space, loci: Array, types: Array) -> TermList:
    """The terms of loci that fill the first slots."""
    table = space.layout.rare[loci], types
    kinds, codings = space.layout.kinds[table], space.layout.codings[table]
    locus, term = np.nonzero(kinds != EMPTY)
    return TermList(locus, loci[locus], kinds[locus, term], loci, locus, codings[locus, term])


@singledispatch
def look_up_terms(space: Any, state: Array) -> Terms:
    slots, variants, kinds, loci, locus, codings = list_terms(space, state)
    columns = space.load(state if len(loci) else space.empty_state())
    blocks = columns.gram[np.ix_(locus, locus)].reshape(len(locus), len(locus), 2, 2)
    lower = np.tril(np.einsum("ta,tuab,ub->tu", codings, blocks, codings))
    products = (codings * columns.sums[locus, :, RESPONSE]).sum(axis=1)
    return Terms(slots, variants, kinds, loci, lower + np.tril(lower, -1).T, products)


@singledispatch
def term_matrix(space: Any, state: Array) -> Array:
    """X itself: (samples, terms), with the state's latent calls."""
    terms = list_terms(space, state)
    copies = space.cohort.genotypes.certain.copies(terms.variants)
    for column, entry in zip(copies.T, state[terms.slots], strict=True):
        column[column < 0] = space.latent_calls(entry)
    return (copies == 1) * terms.codings[:, 0] + (copies == 2) * terms.codings[:, 1]


INTEGERS, _VECTOR, _MATRIX = ("int64", 1), ("float64", 1), ("float64", 2)
SCALAR = ("float64", 0)
_LOOKUPS: dict[str, tuple[Callable[[Space, Array], Any], tuple[tuple[str, int], ...]]] = {
    "members": (_members, (INTEGERS, INTEGERS, SCALAR)),
    "terms": (look_up_terms, (*[INTEGERS] * 4, _MATRIX, _VECTOR)),
    "matrix": (lambda space, state: (term_matrix(space, state),), (_MATRIX,)),
}


def add_lookup(
    name: str, function: Callable[..., Any], outputs: tuple[tuple[str, int], ...]
) -> None:
    """`outputs` has the dtype and the number of dimensions of each."""
    _LOOKUPS[name] = function, outputs


@lru_cache(maxsize=2 * len(_LOOKUPS))
def _remembered(name: str, handle: int, state: bytes) -> tuple[Array, ...]:
    space = Space.by_handle[handle]
    return _LOOKUPS[name][0](space, np.frombuffer(state, np.int32).reshape(space.slots, -1).copy())


def _look_up(name: str, handle: Array, state: Array) -> tuple[Array, ...]:
    with _WORKSPACE_LOCK:
        found = _remembered(name, int(handle), np.asarray(state, np.int32).tobytes())
    return tuple(array.copy() for array in found)  # PyTensor may work in place.


class Lookup(Op):
    """A function of a state. The data arrive as a handle, so compiled graphs suit any cohort."""

    __props__ = ("lookup", "space")

    def __init__(self, lookup: str, space: Space) -> None:
        self.lookup, self.space = lookup, space
        self.handle = pytensor.shared(np.array(space.handle))

    def make_node(self, state: Tensor, handle: Tensor = None) -> Apply:
        kinds = _LOOKUPS[self.lookup][1]
        outputs = [pt.tensor(dtype=dtype, shape=(None,) * ndim) for dtype, ndim in kinds]
        return Apply(
            self, [pt.as_tensor(state), self.handle if handle is None else handle], outputs
        )

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        for output, value in zip(outputs, _look_up(self.lookup, inputs[1], inputs[0]), strict=True):
            output[0] = value

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False] * len(node.outputs)] * 2


@register_funcify_and_cache_key(Lookup)
def _compile_lookup(op: Lookup, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    name, kinds = op.lookup, _LOOKUPS[op.lookup][1]
    arrays = [numba.types.Array(getattr(numba, dtype), ndim, "C") for dtype, ndim in kinds]
    result_type = numba.types.Tuple(arrays)

    @numba_njit
    def look_up(state: Array, handle: Array) -> Any:
        with numba.objmode(found=result_type):
            found = _look_up(name, handle, state)
        return found

    @numba_njit
    def look_up_one(state: Array, handle: Array) -> Any:
        return look_up(state, handle)[0]

    return look_up_one if len(kinds) == 1 else look_up, f"bayesloci-{name}-{kinds}"


class LogSubsets(Op):
    """log e_k(weight), as `fill_log_subsets` defines it."""

    __props__ = ()
    itypes = (pt.dvector, pt.bvector, pt.lscalar)
    otypes = (pt.dscalar,)

    def perform(self, node: Apply, inputs: list[Array], outputs: list[list[Array]]) -> None:
        outputs[0][0] = np.array(log_subsets(inputs[0], inputs[1], int(inputs[2])))

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False], [False]]

    def pullback(self, inputs: list[Tensor], outputs: Any, gradients: Any) -> list[Tensor]:
        return [grad_not_implemented(self, 0, inputs[0]), disconnected_type(), disconnected_type()]


@register_funcify_and_cache_key(LogSubsets)
def _compile_log_subsets(op: LogSubsets, node: Apply, **kwargs: Any) -> tuple[Any, str]:
    @numba_njit
    def compute(weight: Array, multiplicity: Array, size: Array) -> Array:
        return np.array(log_subsets(weight, multiplicity, size.item()))

    return compute, f"bayesloci-{log_subsets.__qualname__}"  # The name holds its source's digest.
