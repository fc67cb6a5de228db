"""Running a model's chains until they have converged."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import pymc as pm
from rich.progress import Progress

from .analysis.convergence import MIN_CHAINS, Verdict
from .analysis.heritability import describe_draws
from .analysis.regions import Regions
from .analysis.trace import Trace
from .data.compiled import available_threads
from .data.errors import InputError
from .samplers.runner import EFFECTS, Runner, stream
from .samplers.target import Target

BLOCK = 250
_FIRST_LOOK = 1000
_LEAST_GROWTH, _MOST_GROWTH, _MARGIN = 1.25, 3.0, 1.1
_MOST_KEPT = 32_000  # Past this many draws in a chain, every other one is dropped.


@dataclass(frozen=True)
class Schedule:
    """How long chains run. See `fit`."""

    chains: int
    tune: int
    draws: int | None
    time_limit: float
    seed: int

    def __post_init__(self) -> None:
        least = {"chains": 1, "tune": 0, "draws": 1, "seed": 0}
        for name, bound in least.items():
            if (value := getattr(self, name)) is not None and value < bound:
                raise InputError(f"`{name}` must be at least {bound}, not {value}.")
        if not self.time_limit > 0:
            raise InputError(f"The time limit must be positive seconds, not {self.time_limit}.")
        if self.draws is None and self.chains < MIN_CHAINS:
            raise InputError(
                f"Convergence is judged on {MIN_CHAINS} chains or more. To run {self.chains}, "
                "give the number of draws too (--draws)."
            )


class Outcome(NamedTuple):
    trace: Trace
    verdict: Verdict
    timed_out: bool


class Run:
    """Chains in threads, which share the genotypes. The kernels release the interpreter."""

    def __init__(
        self, model: pm.Model, target: Target, schedule: Schedule, threads: int | None
    ) -> None:
        self.target, self.schedule = target, schedule
        self.threads = min(threads or available_threads(), schedule.chains)
        chains = range(schedule.chains)
        self.runners = [
            Runner(model, target, schedule.seed, chain, schedule.tune) for chain in chains
        ]
        self.workspaces = [target.workspace() for _ in chains]
        self.kept: list[list[Trace]] = [[] for _ in chains]
        self.tuned, self.length, self.steps, self.stride = 0, 0, 0, 1
        self.interrupted = False

    def finish(self, regions: Regions, progress: Progress) -> Outcome:
        schedule = self.schedule
        deadline = time.monotonic() + schedule.time_limit
        bar = progress.add_task("Tuning", total=schedule.tune)
        while self.tuned < schedule.tune and time.monotonic() < deadline:
            self._tune(min(BLOCK // 5, schedule.tune - self.tuned))
            progress.update(bar, completed=self.tuned)
        for runner in self.runners:
            runner.step.stop_tuning()

        wanted, bar = schedule.draws or _FIRST_LOOK, progress.add_task("Sampling")
        while True:
            while self.length < wanted and not (self.length and time.monotonic() > deadline):
                self._sample(min(BLOCK, wanted - self.length))
                progress.update(bar, completed=self.length, total=wanted)
            trace = Trace.join([block for chain in self.kept for block in chain], schedule.chains)
            verdict = trace.verdict(self.target.space, regions)
            done = self.length == wanted if schedule.draws else verdict.converged
            if done or time.monotonic() > deadline:
                return Outcome(trace, verdict, timed_out=not done)
            growth = min(max(_MARGIN * verdict.shortfall, _LEAST_GROWTH), _MOST_GROWTH)
            if self.length * growth > _MOST_KEPT:
                self._thin()
            wanted = BLOCK * int(-(-self.length * growth // BLOCK))

    def _in_threads[T](self, work: Callable[[int], T]) -> list[T]:
        with ThreadPoolExecutor(self.threads) as pool:
            try:
                return list(pool.map(work, range(self.schedule.chains)))
            except BaseException:
                self.interrupted = True  # Or the pool would wait for whole blocks.
                raise

    def _tune(self, count: int) -> None:
        self._in_threads(
            lambda chain: self.runners[chain].advance(count, 1, lambda: self.interrupted)
        )
        self.tuned += count

    def _sample(self, count: int) -> None:
        def sample(chain: int) -> Trace:
            block = self.runners[chain].advance(count, self.stride, lambda: self.interrupted)
            rng = stream(self.schedule.seed, EFFECTS, chain, self.steps)
            described = describe_draws(*self.workspaces[chain], block.draws, rng)
            return Trace(block.draws, described, block.statistics)

        for chain, block in zip(self.kept, self._in_threads(sample), strict=True):
            chain.append(block)
        self.length += count
        self.steps += count * self.stride

    def _thin(self) -> None:
        self.kept = [[Trace.join(chain).take(slice(1, None, 2))] for chain in self.kept]
        self.length //= 2
        self.stride *= 2
