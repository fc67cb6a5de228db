"""Chains of a model that advance together, a block of draws at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.model.core import ValueGradFunction
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pymc.step_methods.compound import CompoundStep
from pytensor.graph import ancestors

from ..data.compiled import Array
from ..models.ops import Tensor
from .draws import Draws
from .graph import REPEATABLE
from .step import LociStep
from .target import Point, Target

# A random walk suits a few hyperparameters. With more, NUTS is worth what it costs.
_MOST_OWNED = 12
# The density that NUTS sees changes with the loci, so PyMC's 0.8 diverges in healthy models.
_TARGET_ACCEPT = 0.95
SAMPLING, EFFECTS, SWEEPS = range(3)
DIVERGING = "diverging"  # NUTS's statistic


def stream(seed: int, purpose: int, *position: int) -> np.random.Generator:
    """Random numbers that depend on what they are for, never on the thread or the clock."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *position)))


class Block(NamedTuple):
    draws: Draws
    statistics: dict[str, Array]


def _nuts_options(model: pm.Model, variables: list[Tensor], point: Point) -> dict[str, Any]:
    """Give NUTS only the factors of the density that its variables change.

    For the parameters of the loci's own variances, that leaves out the costly likelihood.
    """
    if not variables:
        return {}
    factors = model.logp(sum=False)
    cost = pt.add(*(each.sum() for each in factors if set(variables) & set(ancestors([each]))))
    # Unused ones too: without any, PyMC would take the whole point for NUTS's own.
    others = {value: point[value.name] for value in model.value_vars if value not in variables}
    function = ValueGradFunction(
        [cost],
        variables,
        others,
        model=model,
        initial_point=point,
        ravel_inputs=True,
        on_unused_input="ignore",
    )
    function.set_extra_values(point)
    function.trust_input = True
    return {"nuts": {"logp_dlogp_func": function, "target_accept": _TARGET_ACCEPT}}


class Runner:
    """One chain: the step methods that `pm.sample()` would run, and the present point."""

    def __init__(self, model: pm.Model, target: Target, seed: int, chain: int, tune: int) -> None:
        self.target, self.point, self.steps = target, dict(target.initial_point), 0
        sizes = {name: self.point[name].size for name in target.ownable}
        owned = target.ownable if sum(sizes.values()) <= _MOST_OWNED else []
        names = {target.state_name, target.variances_name, target.latent_name, *owned}
        ours = [value for value in model.value_vars if value.name in names]
        steps: Any = [LociStep(ours, model=model, target=target)]
        if len(ours) < len(model.value_vars):
            steps, others = assign_step_methods(model, steps)
            with pytensor.config.change_flags(**REPEATABLE):
                options = _nuts_options(model, others.get(pm.NUTS, []), self.point)
                steps = instantiate_steppers(
                    model, steps, others, step_kwargs=options, initial_point=self.point
                )
        self.step = CompoundStep(steps)
        self.step.setup_chain(stream(seed, SAMPLING, chain), tune, 0)

    @property
    def state(self) -> tuple[Point, Any]:
        """All that the next draws depend on."""
        return self.point, self.step.sampling_state

    @state.setter
    def state(self, state: tuple[Point, Any]) -> None:
        self.point, self.step.sampling_state = state

    def advance(self, count: int, stride: int, stopped: Callable[[], bool]) -> Block:
        """Keep `count` draws, each `stride` steps on, or as many as come before `stopped()`."""
        points: list[Point] = []
        statistics = []
        while len(points) < count and not (points and stopped()):
            diverged = False  # Thinning must not hide a divergence.
            for _ in range(stride):
                self.point, reports = self.step.step(self.point)
                diverged |= any(each.get(DIVERGING) for each in reports)
            self.steps += stride
            points.append(self.point)
            statistics.append({name: value for each in reports for name, value in each.items()})
            if diverged:
                statistics[-1][DIVERGING] = True
        draws = Draws(*map(np.array, zip(*map(self.target.draw_of, points), strict=True)))
        names = [name for name, value in statistics[0].items() if np.isscalar(value)]
        return Block(
            draws.compact(), {name: np.array([s[name] for s in statistics]) for name in names}
        )
