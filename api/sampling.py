"""Running a model's chains until they have converged.

Chains advance together in blocks of about a second. The clock sets the blocks' lengths and the
moments of checkpoints, and no draw depends on either.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from copy import deepcopy
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from rich.progress import Progress

from .analysis.convergence import MIN_CHAINS, Verdict
from .analysis.heritability import Described
from .analysis.judging import judge
from .analysis.regions import Regions
from .analysis.trace import Trace
from .checkpoint import Checkpoint, Position
from .data.errors import InputError
from .data.workers import Workers
from .limits import check_settings, check_stored
from .log import logger, tell
from .models.space import CALLS
from .samplers.chain_set import Anchor, ChainSet
from .samplers.draws import Draws
from .samplers.runner import EFFECTS, Block, stream
from .samplers.step import OutOfSlots
from .samplers.target import Target
from .snapshots import record_kinds

BLOCK = 250
_TUNING_BLOCK = 16  # A draw's cost can leap while the model grows.
_BLOCK_SECONDS = 1.0
_ANCHOR_SECONDS = 60.0  # The most work that a cluster repeats for a lost worker's chains.
_FIRST_LOOK = 500
_LEAST_GROWTH, _MOST_GROWTH, _MARGIN = 1.25, 3.0, 1.1
_MOST_KEPT = 32_000  # Past this many draws in a chain, every other one is dropped.
_KEPT_BYTES = 256_000_000  # So it is past this much of all chains' liabilities and latent calls.
_USUAL_SLOTS = 20


def check_chains(chains: int, draws: int | None) -> None:
    if draws is None and chains < MIN_CHAINS:
        raise InputError(
            f"Convergence is judged on {MIN_CHAINS} chains or more. To run {chains}, "
            "give the number of draws too (--draws)."
        )


@dataclass(frozen=True)
class Schedule:
    """How long chains run. See `fit`."""

    chains: int
    tune: int
    draws: int | None
    time_limit: float
    seed: int

    def __post_init__(self) -> None:
        check_settings(asdict(self))
        check_chains(self.chains, self.draws)

    @cached_property
    def deadline(self) -> float:
        """The clock starts when this is first read."""
        return time.monotonic() + self.time_limit


class Outcome(NamedTuple):
    trace: Trace
    verdict: Verdict
    timed_out: bool


class _Stopped(Exception):
    """Ends the sampling thread once the main one has been interrupted."""


def _tuning_block(chains: ChainSet, chain: int, anchor: Anchor, steps: int, count: int) -> Block:
    with chains.at(chain, anchor, steps) as (runner, _):
        return runner.advance(count, 1, chains.failed)


def _described_block(
    chains: ChainSet,
    chain: int,
    anchor: Anchor,
    steps: int,
    count: int,
    stride: int,
    effect_streams: list[np.random.Generator],
) -> tuple[Trace, np.random.Generator]:
    rng = deepcopy(effect_streams[chain])
    with chains.at(chain, anchor, steps) as (runner, workspace):
        block = runner.advance(count, stride, chains.failed)
        return Trace.of(runner.target.space, workspace, *block, rng), rng


def _state(chains: ChainSet, chain: int, anchor: Anchor, steps: int) -> Iterator[Any]:
    """A generator, so that a local run copies one chain's tables at a time."""
    with chains.at(chain, anchor, steps) as (runner, _):
        state = runner.state
    yield state


class Run:
    """Chains on a cluster, or in threads that share the genotypes and release the interpreter."""

    def __init__(
        self, model: pm.Model, target: Target, schedule: Schedule, workers: Workers
    ) -> None:
        self.model, self.target, self.schedule = model, target, schedule
        hyperparameters, state, _ = target.draw_of(target.initial_point)
        size = schedule.chains * (hyperparameters.nbytes + state[:_USUAL_SLOTS, CALLS:].nbytes)
        # With fewer than two blocks, even independent draws could not converge.
        self._most_kept = min(max(_KEPT_BYTES // max(size, 1) // BLOCK, 2) * BLOCK, _MOST_KEPT)
        check_stored(size * (schedule.draws or self._most_kept))
        self.chains, self._workers = range(schedule.chains), workers
        self._chain_set = ChainSet(model, schedule.seed, schedule.tune, target=target)
        self._shared = workers.share(self._chain_set)
        self._steps = 0
        self._anchor([Anchor()] * schedule.chains)
        self.effect_streams = [stream(schedule.seed, EFFECTS, chain) for chain in self.chains]
        self.position = Position(target.space.slots, min(_FIRST_LOOK, self._most_kept))
        self.batches: list[list[Trace]] = []  # Each has some draws of every chain.
        self._checkpoint: Checkpoint | None = None
        self._saved_position, self._saved_batches = self.position, 0
        self._pace, self._stopping = 1, False

    def use_checkpoint(self, checkpoint: Checkpoint, identity: dict[str, Any]) -> None:
        """Save the run there as it goes, and carry on from what it holds of this run."""
        self._checkpoint = checkpoint
        # A file chooses no class: it can only fill in the records that a fresh chain has.
        (fresh,) = _state(self._chain_set, 0, Anchor(), 0)
        kinds = (*record_kinds(fresh), Trace, Draws, Described)
        self._kinds = {kind.__name__: kind for kind in kinds}
        saved = checkpoint.claim(identity, self.schedule.draws)
        if saved is None or saved.slots < self.position.slots:
            return
        if saved.slots > self.position.slots:
            raise OutOfSlots(f"The checkpoint has {saved.slots} slots.")
        states, self.batches = checkpoint.load(self._kinds)
        self._steps = saved.tuned + saved.length * saved.stride
        self._anchor([Anchor(self._steps, state) for state, _ in states])
        for effects, (_, state) in zip(self.effect_streams, states, strict=True):
            effects.bit_generator.state = state
        self.position = self._saved_position = saved
        self._saved_batches = len(self.batches)
        tell([f"Carrying on from {checkpoint.path}, after {self._so_far()}."])

    def _so_far(self) -> str:
        return f"{self.position.tuned:,} tuning draws and {self.position.length:,} draws"

    def finish(self, regions: Regions, progress: Progress) -> Outcome:
        """A signal strikes only the main thread, so sampling can end its block and save it."""
        with ThreadPoolExecutor(1) as sampling:
            try:
                outcome = sampling.submit(self._finish, regions, progress)
                while not outcome.done():  # Under polars' handler, Ctrl-C does not end a wait.
                    wait([outcome], timeout=0.1)
                return outcome.result()
            finally:
                self._stopping = True

    def _finish(self, regions: Regions, progress: Progress) -> Outcome:
        schedule = self.schedule
        verdict_on = partial(judge, self.model, self.target, regions=regions, seed=schedule.seed)
        deadline, bar = schedule.deadline, progress.add_task("Tuning", total=schedule.tune)
        while (left := schedule.tune - self.position.tuned) > 0:
            blocks = self._tune(min(left, _TUNING_BLOCK))
            progress.update(bar, completed=self.position.tuned)
            if time.monotonic() > deadline:
                self._save()
                trace = self._last_tuning_draws(blocks)
                return Outcome(trace, verdict_on(trace), timed_out=True)

        bar = progress.add_task("Sampling")
        while True:
            wanted = schedule.draws or max(self.position.next_look, _whole(self.position.length))
            while (left := wanted - self.position.length) > 0:
                self._sample(min(left, BLOCK))
                progress.update(bar, completed=self.position.length, total=wanted)
                if time.monotonic() > deadline:
                    break
            trace = self._joined()
            verdict = verdict_on(trace)
            settled = verdict.converged or bool(verdict.faults)  # More draws mend no fault.
            done = trace.length == wanted if schedule.draws else settled
            if done or time.monotonic() > deadline:
                self._save()
                return Outcome(trace, verdict, timed_out=not done)
            del trace  # It is a copy of all the draws.
            self._plan_next_look(verdict.shortfall)

    def _joined(self) -> Trace:
        parts = [batch[chain] for chain in self.chains for batch in self.batches]
        return Trace.join(parts, len(self.chains))

    def _each_chain[T](self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        tasks = [
            (self._shared, chain, anchor, self._steps, *arguments)
            for chain, anchor in enumerate(self._anchors)
        ]
        return self._workers.map(function, tasks, lambda: self._stopping)

    def _states(self) -> Iterator[Any]:
        return (state for (state,) in self._each_chain(_state))

    def _anchor(self, anchors: list[Anchor]) -> None:
        self._anchors = list(map(self._workers.share, anchors))
        self._anchor_due = time.monotonic() + _ANCHOR_SECONDS

    def _advance[T](self, function: Callable[..., T], count: int, *arguments: Any) -> list[T]:
        """The next block of each chain."""
        started = time.monotonic()
        blocks = list(self._each_chain(function, count, *arguments))
        self._steps += count * self.position.stride
        affordable = count * _BLOCK_SECONDS / max(time.monotonic() - started, 1e-6)
        self._pace = int(np.clip(affordable, 1, 2 * self._pace))
        if not self._workers.remote:  # Threads lose no chain, so saved states only take memory.
            self._anchor([Anchor()] * len(blocks))
        elif time.monotonic() > self._anchor_due:
            self._anchor([Anchor(self._steps, state) for state in self._states()])
        return blocks

    def _tune(self, most: int) -> list[Block]:
        blocks = self._advance(_tuning_block, count := min(most, self._pace))
        self._reach(tuned=self.position.tuned + count)
        return blocks

    def _sample(self, most: int) -> None:
        count = min(most, self._pace)
        blocks = self._advance(_described_block, count, self.position.stride, self.effect_streams)
        self.batches.append([trace for trace, _ in blocks])
        self.effect_streams = [rng for _, rng in blocks]
        self._reach(length=self.position.length + count)

    def _last_tuning_draws(self, blocks: list[Block]) -> Trace:
        logger.warning("The time ran out during tuning. The result shows where the chains stand.")
        workspace = self.target.workspace(weights=False)
        traces = [
            Trace.of(self.target.space, workspace, *block, rng).take(slice(-1, None))
            for block, rng in zip(blocks, self.effect_streams, strict=True)
        ]
        return Trace.join(traces, len(blocks))

    def _reach(self, **position: int) -> None:
        self.position, stopping = self.position._replace(**position), self._stopping
        if self._checkpoint and (stopping or self._checkpoint.due):
            self._save()
            if stopping:
                tell([f"Stopped after {self._so_far()}. The same command carries on from there."])
        if stopping:
            raise _Stopped

    def _save(self) -> None:
        if self._checkpoint is None or self.position == self._saved_position:
            return
        saved = self._saved_batches
        self.batches[saved:] = _merged(self.batches[saved:])
        states = (
            (state, effects.bit_generator.state)
            for state, effects in zip(self._states(), self.effect_streams, strict=True)
        )
        self._checkpoint.save(self.position, states, self.batches[saved:], not saved, self._kinds)
        self._saved_position, self._saved_batches = self.position, len(self.batches)

    def _plan_next_look(self, shortfall: float) -> None:
        length, stride = self.position.length, self.position.stride
        growth = min(max(_MARGIN * shortfall, _LEAST_GROWTH), _MOST_GROWTH)
        if length * growth > self._most_kept:
            (batch,) = _merged(self.batches)
            self.batches = [[trace.take(slice(1, None, 2)) for trace in batch]]
            length, stride, self._saved_batches = length // 2, stride * 2, 0
        next_look = min(_whole(length * growth), self._most_kept)
        self.position = self.position._replace(next_look=next_look, length=length, stride=stride)


def _whole(length: float) -> int:
    """Rounded up to whole blocks."""
    return BLOCK * int(-(-length // BLOCK))


def _merged(batches: list[list[Trace]]) -> list[list[Trace]]:
    """The same draws in one batch, if there are any."""
    return [[Trace.join(parts) for parts in zip(*batches, strict=True)]] if batches else []
