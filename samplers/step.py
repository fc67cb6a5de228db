"""The PyMC step method for `Loci` and `QTL`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_random_generator, get_value_vars_from_user_vars

from ..data.compiled import Array
from ..data.errors import InputError
from ..data.reference import by_reference
from ..models.cross_space import CrossSpace
from ..models.liability import LiabilityVariable
from ..models.loci import LocusVarianceVariable, StateVariable
from ..models.ops import Tensor
from ..models.space import EMPTY, ROW, Space
from .attempts import Record
from .chain import Chain
from .cross_tuning import CrossTuning
from .draw import advance, most_variances
from .effects import Effects
from .graph import declared_by
from .snp_tuning import SnpTuning
from .target import Point, Target, new_seed
from .tuning import Tuning

_TUNING: dict[type, Any] = {Space: SnpTuning, CrossSpace: CrossTuning}
_SETTLING_DRAWS = 50  # Until then a chain may hold far more loci than its posterior does.


class OutOfSlots(InputError):
    """The posterior reaches the most loci that a state can hold."""


@dataclass_state
class LociStepState(StepMethodState):
    tune: bool
    fresh: bool
    adaptation: Tuning | None
    proposals: Any


class LociStep(BlockedStep):
    """Metropolis-Hastings on the loci, with their effects and the residual variance collapsed.

    One draw makes hundreds or thousands of moves. `pm.sample()` chooses this step for `Loci` and
    leaves the hyperparameters to NUTS. List continuous hyperparameters in `vars` too, and the step
    updates them between its moves, which is many times faster when they are few.
    """

    name = "loci_step"
    _state_class = LociStepState

    def __init__(
        self,
        vars: Sequence[Tensor],
        *,
        model: pm.Model | None = None,
        target: Target | None = None,
        rng: Any = None,
        **_: Any,
    ) -> None:
        model = pm.modelcontext(model)
        self.vars = get_value_vars_from_user_vars(vars, model)
        self.target = target = target or Target(model)
        slot_names = {target.state_name, target.variances_name, target.latent_name} - {None}
        names = {variable.name for variable in self.vars}
        self.owned = [name for name in target.ownable if name in names]
        if names != slot_names | set(self.owned):
            raise InputError(
                f"LociStep must be given {sorted(map(str, slot_names))}, and may be given "
                f"{target.ownable}, but it was given {sorted(names)}."
            )
        self._tuning = _TUNING[type(target.space)]
        self.stats_dtypes_shapes: dict[str, tuple] = {
            f"{move}_acceptance": (float, []) for move in self._tuning.moves
        }
        self.stats_dtypes = [dict.fromkeys(self.stats_dtypes_shapes, float)]
        self.setup_chain(rng, 0, 0)

    @staticmethod
    def competence(var: Tensor, has_grad: bool) -> Competence:
        ours = declared_by(var, StateVariable, LocusVarianceVariable, LiabilityVariable)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_workspace"}

    @property
    def proposals(self) -> Any:
        """The plain record, which a checkpoint can save. The kernels take a reference to it."""
        return self._proposals

    @proposals.setter
    def proposals(self, record: Any) -> None:
        self._proposals, self._proposals_reference = record, by_reference(record)

    @cached_property
    def _workspace(self) -> tuple[Chain, Effects, Any]:
        chain, effects = self.target.workspace()
        return chain, effects, self._tuning.window and self._tuning.window(chain)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        self.rng = get_random_generator(rng, copy=False)
        self.tune = self.fresh = tune > 0
        owned = np.zeros(len(self.target.hyperparameters(self.target.initial_point)), bool)
        for name in self.owned:
            owned[self.target.positions[name]] = True
        adaptation = self._tuning.start(self.target, np.where(owned, 0.0, -np.inf), tune)
        self.proposals = adaptation.proposals(self.target)
        self.adaptation = adaptation if self.tune else None

    def stop_tuning(self) -> None:
        self.tune, self.adaptation = False, None

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        target, proposals, adaptation = self.target, self._proposals_reference, self.adaptation
        draw = hyperparameters, state, variances = target.draw_of(point)
        if self.fresh:
            self._disperse(*draw)
        unused = np.empty((2, 0), np.float32)
        record = Record(
            np.zeros((2, len(self._tuning.moves))),
            np.zeros((2, len(hyperparameters))),
            adaptation.entries if adaptation else unused,
            adaptation.exits if adaptation else unused,
            np.zeros(1, np.int64),
        )
        supply = target.draw_variances(hyperparameters, most_variances(proposals), self.rng)
        advance(*self._workspace, proposals, record, *draw, supply, new_seed(self.rng))

        if record.out_of_slots[0] and not (adaptation and adaptation.draws < _SETTLING_DRAWS):
            raise OutOfSlots(
                f"The posterior wants more than the {target.space.slots} loci that there is room "
                "for. Declare `Loci` with more `slots`, or with a `size` that allows no more."
            )
        graph = self._workspace[0].graph
        if not adaptation and (graph.general.failed[0] or graph.by_variant.failed[0]):
            raise InputError(
                f"The model raises an error at the chain's values of {list(target.positions)}. "
                "Give those variables priors that allow only values which the model can take."
            )
        if adaptation:
            if adaptation.observe(target, draw, record, self.rng):
                self.proposals = adaptation.proposals(target)
            self.proposals.steps[:] = np.exp(adaptation.log_steps)
        point = point | {target.state_name: state}
        if target.variances_name:
            point[target.variances_name] = variances
        for name in filter(None, (*self.owned, target.latent_name)):
            point[name] = hyperparameters[target.positions[name]].reshape(np.shape(point[name]))
        rates = record.moves[1] / np.maximum(record.moves[0], 1)
        return point, [dict(zip(self.stats_dtypes_shapes, rates.tolist(), strict=True))]

    def _disperse(self, hyperparameters: Array, state: Array, variances: Array) -> None:
        """Start from loci of this chain's own, unless the user chose some. PyMC does not."""
        target, rng, self.fresh = self.target, self.rng, False
        hyperparameters += rng.uniform(-1, 1, len(hyperparameters)) * (self.proposals.steps > 0)
        if (state[:, ROW] != EMPTY).any():
            return
        state[:] = self._tuning.draw_start(target, rng)
        variances[:] = target.draw_variances(hyperparameters, len(variances), rng)


STEP_METHODS.insert(0, LociStep)  # First, so that it wins a tie with NUTS.
