"""One draw of the step: rounds of updates to the hyperparameters, genotypes and loci."""

from typing import Any

import numpy as np

from ..data.compiled import Array, kernel
from .attempts import Record, update_loci
from .chain import ALONE, BESIDE_WINDOWS, CHEAP, Chain
from .effects import Effects
from .hyperparameters import update_hyperparameters
from .liability import update_liabilities
from .seam import update_genotypes
from .state import restore, store
from .windows import Window, update_by_windows

ROUNDS = 2
_DISTANT_ROUNDS = 0.1  # Beside windows, the share of rounds with swaps over the whole genome.


def most_variances(proposals: Any) -> int:
    moves = ROUNDS * proposals.moves_per_round + proposals.sweeps * proposals.sweep_moves
    return proposals.renewed * moves


@kernel
def advance(
    chain: Chain,
    effects: Effects,
    window: Window | None,
    proposals: Any,
    record: Record,
    hyperparameters: Array,
    state: Array,
    variances: Array,
    supply: Array,
    seed: int,
) -> None:
    """Replace `state`, `variances` and the hyperparameters by the next draw's.

    `supply` has enough draws from the prior of a locus's own variance for all the moves.
    """
    np.random.seed(seed)
    restore(chain, hyperparameters, state, variances)
    latent = hyperparameters[chain.graph.latent_start : chain.graph.latent_stop]
    moves, by_windows = proposals.moves_per_round, proposals.sweeps > 0
    when = BESIDE_WINDOWS if by_windows else ALONE
    for turn in range(ROUNDS):
        if len(latent):
            update_liabilities(chain, effects, latent)
        turns, tallies = range(turn, CHEAP[ALONE], ROUNDS), record.hyperparameters
        update_hyperparameters(chain, None, hyperparameters, proposals.steps, when, turns, tallies)
        update_genotypes(chain, effects)
        if not by_windows or np.random.random() < _DISTANT_ROUNDS:
            attempts = range(turn * moves, (turn + 1) * moves)
            update_loci(chain, proposals, proposals.moves, attempts, supply, record)
    if window is not None:  # noqa: SIM102  Only a test by itself is settled while compiling.
        if by_windows:
            unused = supply[proposals.renewed * ROUNDS * moves :]
            update_by_windows(chain, effects, window, proposals, hyperparameters, unused, record)
    store(chain, state, variances)
