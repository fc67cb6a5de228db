"""The hidden Markov model of genotypes along the chromosomes of a two-parent cross.

The hidden states are AA, AB and BB in an F2, AA and AB in a backcross, and AA and BB in inbred
lines. On X every sample has two states, which depend on its group. The conventions are R/qtl's.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from .compiled import Array

KINDS = {
    "bc": "backcross",
    "f2": "F2 intercross",
    "riself": "selfed inbred lines",
    "risib": "sib-mated inbred lines",
}
MAP_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "haldane": lambda cm: -np.expm1(-cm / 50) / 2,
    "kosambi": lambda cm: np.tanh(cm / 50) / 2,
}
AA, AB, BB, NOT_BB, NOT_AA, MISSING = range(6)  # calls
FORWARD, REVERSE, MALE = range(3)  # groups on X: females by the direction of the cross, and males
X_GENOTYPES = np.array([[AA, AB], [BB, AB], [AA, BB]])  # each group's two states


class Multipoint(NamedTuple):
    """The chain over all loci, given the calls. A chromosome's first step forgets the past."""

    probabilities: Array  # (loci, samples, states)
    steps: Array  # (loci, states, states): from the locus before, without regard to calls
    ahead: Array  # like `probabilities`: the likelihood of the calls from this locus on, to scale

    def take(self, loci: slice) -> "Multipoint":
        return Multipoint(self.probabilities[loci], self.steps[loci], self.ahead[loci])

    def transitions(self) -> Array:
        joint = self.steps[:, None] * self.ahead[:, :, None]
        joint /= joint.sum(axis=-1, keepdims=True)
        return joint

    def transition(self, start: int, end: int) -> Array:
        """(samples, states, states): P(state at `end` | that at `start`, and the calls)."""
        steps = self.take(slice(start + 1, end + 1)).transitions()
        return reduce(np.matmul, steps, np.eye(self.steps.shape[1]))


def state_count(kind: str) -> int:
    return 3 if kind == "f2" else 2


def is_inbred(kind: str) -> bool:
    return kind in ("riself", "risib")


def state_genotypes(kind: str) -> list[int]:
    """The genotype of each hidden state on an autosome."""
    return [AA, BB] if is_inbred(kind) else [AA, AB, BB][: state_count(kind)]


def step_matrices(kind: str, gaps: Array, is_x: Array, map_function: str) -> Array:
    """(loci, states, states) for the cM since the locus before, which is infinite for the first."""
    switch = MAP_FUNCTIONS[map_function](gaps)
    if kind == "riself":  # Haldane and Waddington (1931)
        switch = 2 * switch / (1 + 2 * switch)
    elif kind == "risib":
        switch = np.where(is_x, 8 / 3 * switch / (1 + 4 * switch), 4 * switch / (1 + 6 * switch))
    switch = np.where(np.isinf(gaps), 0.5, switch)
    stay = 1 - switch
    if kind != "f2":
        return np.array([[stay, switch], [switch, stay]]).transpose(2, 0, 1)
    one, never = stay * switch, np.zeros_like(stay)
    two_meioses = [
        [stay**2, 2 * one, switch**2],
        [one, stay**2 + switch**2, one],
        [switch**2, 2 * one, stay**2],
    ]
    one_meiosis = [[stay, switch, never], [switch, stay, never], [never + 0.5, never + 0.5, never]]
    return np.where(is_x, one_meiosis, two_meioses).transpose(2, 0, 1)


def call_likelihoods(kind: str, on_x: bool, error_rate: float) -> Array:
    """(calls, states). With two states, calls 0 and 1 name the state."""
    table = np.ones((MISSING + 1, state_count(kind)))
    if kind == "f2" and not on_x:
        table[:3] = np.where(np.eye(3), 1 - error_rate, error_rate / 2)
        table[NOT_BB] = 1 - error_rate / 2, 1 - error_rate / 2, error_rate
        table[NOT_AA] = table[NOT_BB, ::-1]
    else:
        table[:2] = np.where(np.eye(2, state_count(kind)), 1 - error_rate, error_rate)
    return table


def smooth(steps: Array, likelihoods: Array) -> Multipoint:
    """The forward-backward algorithm. It overwrites `likelihoods`, (loci, samples, states)."""
    ahead, probabilities = likelihoods, np.empty_like(likelihoods)
    for locus in range(len(steps) - 1, 0, -1):
        ahead[locus - 1] *= ahead[locus] @ steps[locus].T
        ahead[locus - 1] /= ahead[locus - 1].sum(axis=1, keepdims=True)
    before = np.full(ahead.shape[1:], 1 / ahead.shape[2])
    for locus, step in enumerate(steps):
        before = (before / (ahead[locus] @ step.T)) @ step * ahead[locus]
        probabilities[locus] = before
    return Multipoint(probabilities, steps, ahead)


def cockerham(kind: str, groups: Array) -> Array:
    """(autosome or X, samples, states, additive or dominance).

    On X each group's values are centred, so a difference between groups cannot pass for a locus.
    In an F2 a male's one allele counts twice, and he has no dominance.
    """
    codings = np.zeros((2, len(groups), state_count(kind), 2))
    if kind != "f2":
        codings[..., 0] = -0.5, 0.5
        return codings
    codings[0] = [[-1, -0.5], [0, 0.5], [1, -0.5]]
    by_group = [[[-0.5, -0.5], [0.5, 0.5]], [[0.5, -0.5], [-0.5, 0.5]], [[-1, 0], [1, 0]]]
    codings[1, :, :2] = np.array(by_group)[groups]
    return codings
