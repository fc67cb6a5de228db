"""Which two genotypes each sample of a backcross or an F2 can have on X."""

from typing import NamedTuple

import numpy as np

from .compiled import Array
from .errors import InputError
from .inheritance import AA, AB, BB, FORWARD, MALE, MISSING, NOT_AA, NOT_BB, REVERSE
from .sample_tables import SampleTable

_SEXES = {"0": 0, "f": 0, "female": 0, "1": 1, "m": 1, "male": 1}
_DIRECTIONS = {"0": 0, "1": 1}
_MOST_IMPOSSIBLE = 0.05
_IMPOSSIBLE = -1
# For each group, the state that a call names; MISSING if it fits both.
_STATE_OF = {
    FORWARD: {AA: 0, AB: 1, NOT_AA: 1, NOT_BB: MISSING},
    REVERSE: {BB: 0, AB: 1, NOT_BB: 1, NOT_AA: MISSING},
    MALE: {AA: 0, BB: 1, NOT_BB: 0, NOT_AA: 1},
}


class XCalls(NamedTuple):
    groups: Array  # for each sample; NaN if its sex or direction is missing
    states: Array  # (markers on X, samples): 0, 1 or MISSING
    notes: list[str]


def read_x(kind: str, calls: Array, phenotypes: SampleTable) -> XCalls:
    """Without a `sex` or `pgm` column, all samples share the value that fits the calls."""
    samples = calls.shape[1]
    sex = _flag(phenotypes, "sex", _SEXES, "Write female and male, or 0 and 1.")
    pgm = _flag(phenotypes, "pgm", _DIRECTIONS, "Write 0 or 1.") if kind == "f2" else None
    direction = np.zeros(samples) if pgm is None else pgm
    # Which parent is A can be our own guess, so the directions are tried both ways round.
    readings = [
        np.where(male == 1, MALE, male + turned)
        for male in ([np.zeros(samples), np.ones(samples)] if sex is None else [sex])
        for turned in ([direction, 1 - direction] if kind == "f2" else [direction])
    ]
    tried = [_states(kind, calls, groups) for groups in readings]
    best = int(np.argmin([(states == _IMPOSSIBLE).sum() for states in tried]))
    groups, states = readings[best], tried[best]
    notes = _check(states, calls, phenotypes.source)
    if sex is None:
        who = "male" if groups[0] == MALE else "female"
        notes.append(f"There is no column sex. The calls on X suggest that all samples are {who}.")
    if pgm is not None and best % 2:
        notes.append("The calls on X fit pgm only with its 0 and 1 exchanged, so they are.")
    return XCalls(groups, np.where(states == _IMPOSSIBLE, MISSING, states), notes)


def groups_for_z(phenotypes: SampleTable) -> Array:
    """Z is mapped as an autosome, so sex must be a covariate, or it would pass for a locus."""
    sex = _flag(phenotypes, "sex", _SEXES, "Write female and male, or 0 and 1.")
    if sex is None:
        raise InputError(
            f"{phenotypes.source} has markers on Z or W, where a difference between the sexes "
            "would look like a QTL. Give a column sex, or remove those markers."
        )
    return MALE * sex


def _flag(table: SampleTable, name: str, values: dict[str, int], advice: str) -> Array | None:
    """A column of 0 and 1. Its gaps are filled only if all other samples agree."""
    if name not in (column.name.lower() for column in table.columns):
        return None
    column = table.column(name)
    words = column.words().str.strip_suffix(".0")
    unknown = (~words.is_in(list(values))).fill_null(False).to_numpy()
    column.refuse(unknown, f"is not a code for {name}, which the X chromosome needs. {advice}")
    flags = table.spread(words.replace_strict(values, default=None).cast(float).to_numpy())
    known = np.unique(flags[~np.isnan(flags)])
    return flags if len(known) == 2 else np.full(len(flags), known[0]) if len(known) else None


def _states(kind: str, calls: Array, groups: Array) -> Array:
    states = np.full(calls.shape, MISSING, np.int8)
    for group, state_of in _STATE_OF.items():
        own = calls[:, groups == group]
        if kind == "bc" and group == MALE and not (own == BB).any():
            state_of = _STATE_OF[FORWARD]  # Files often give males the autosomes' two codes.
        table = np.array([*(state_of.get(call, _IMPOSSIBLE) for call in range(MISSING)), MISSING])
        states[:, groups == group] = table[own]
    return states


def _check(states: Array, calls: Array, source: str) -> list[str]:
    impossible, made = int((states == _IMPOSSIBLE).sum()), int((calls != MISSING).sum())
    problem = f"{impossible:,} of {made:,} calls on X do not fit the sample's sex and direction"
    if impossible > _MOST_IMPOSSIBLE * made:
        raise InputError(
            f"{source}: {problem}. Give a column sex, and in an F2 a column pgm (0 if the "
            "father's mother was AA, 1 if BB). Write a male's calls as homozygotes."
        )
    return [f"{problem}, and count as missing."] if impossible else []


def x_covariates(groups: Array) -> dict[str, Array]:
    """What R/qtl's null model holds for X: a mean for each group that is present."""
    names = {REVERSE: "reverse_female", MALE: "male"}
    return {names[group]: 1.0 * (groups == group) for group in np.unique(groups)[1:]}
