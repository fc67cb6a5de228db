"""A result together with the model that gave it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import xarray as xr

from ..data.errors import InputError
from ..data.fingerprints import fingerprints
from ..models.space import CALLS
from ..samplers.draws import Draws
from ..samplers.target import Target
from .hyperparameters import stacked, unconstrained
from .log_groups import first_densities
from .privacy import withheld
from .results import summary


@dataclass(frozen=True)
class KeptModel:
    """A result's model, kept in its `encoding`, which no file and no other process receives."""

    model: pm.Model | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptModel, ()

    def __deepcopy__(self, memo: Any) -> "KeptModel":
        return self


def kept_model(result: xr.DataTree) -> pm.Model | None:
    return result.encoding.get("model", KeptModel()).model


class Fitted(NamedTuple):
    model: pm.Model
    target: Target
    draws: Draws  # compact, with the chains one after another; with liabilities, only some
    chains: int

    @property
    def length(self) -> int:
        return len(self.draws.states) // self.chains

    @staticmethod
    def of(name: str, result: xr.DataTree, model: pm.Model, threads: int | None) -> "Fitted":
        """Refuse a model that does not give the densities which the result recorded."""
        if reason := incomplete(result):
            raise InputError(f"'{name}' {reason}.")
        target, (posterior, slots) = Target(model, threads), whole_draws(result)
        if fingerprints(target.space.cohort) != summary(result)["fingerprints"]:
            raise InputError(
                f"The model for '{name}' has other data than the result was fitted to."
            )
        renamed = {f"{rv.name}_declared": rv.name for rv in model.free_RVs}
        renamed = {old: new for old, new in renamed.items() if old in posterior}
        posterior = posterior.drop_vars(list(renamed.values())).rename(renamed)
        chains = posterior.sizes["chain"]
        if _same_variables(model, target, posterior, slots):
            draws = _draws(model, target, posterior, slots)
            found = first_densities(target, draws, chains)
            if np.allclose(found, result["slots"]["first_density"], rtol=0, atol=1e-4):
                return Fitted(model, target, draws, chains)
        raise InputError(
            f"The model for '{name}' is not the one that gave that result. Pass the model as it "
            "was when it was fitted."
        )


def incomplete(result: xr.DataTree) -> str | None:
    """Why a result's draws cannot be put back into its model, if they cannot."""
    if withheld(result) & {"posterior", "slots", "liabilities"}:
        return "came without its samples.nc, which holds some of its model's variables"
    if "first_density" not in result["slots"]:
        return "lacks its log densities"
    return None


def whole_draws(result: xr.DataTree) -> tuple[xr.Dataset, xr.Dataset]:
    """The `posterior` and the `slots` of the draws that have every variable of the model."""
    posterior, slots = result["posterior"].to_dataset(), result["slots"].to_dataset()
    if "liabilities" not in result.children:
        return posterior, slots
    latent = result["liabilities"].to_dataset().astype(float)
    return posterior.sel(draw=latent["draw"]).assign(latent), slots.sel(draw=latent["draw"])


def _same_variables(
    model: pm.Model, target: Target, posterior: xr.Dataset, slots: xr.Dataset
) -> bool:
    declared = [rv for rv in model.free_RVs if model.rvs_to_values[rv].name in target.positions]
    return (
        all(
            rv.name in posterior and _fits(posterior[rv.name].shape[2:], rv.type.shape)
            for rv in declared
        )
        and slots["declared_type"].attrs["names"] == ",".join(target.space.types)
        and ("variance" in slots) == bool(target.variances_name)
        and CALLS + ("partner" in slots) + slots.sizes.get("word", 0) == target.space.fields
        and slots.sizes["slot"] <= target.space.slots
    )


def _fits(shape: tuple[int, ...], known: tuple[int | None, ...]) -> bool:
    return len(shape) == len(known) and all(
        wanted in (None, length) for length, wanted in zip(shape, known, strict=True)
    )


def _draws(model: pm.Model, target: Target, posterior: xr.Dataset, slots: xr.Dataset) -> Draws:
    rows = stacked(posterior["loci"])
    fields = [rows[..., None], stacked(slots["declared_type"])[..., None]]
    if "partner" in slots:
        fields.append(stacked(slots["partner"])[..., None])
    if "latent_calls" in slots:
        fields.append(stacked(slots["latent_calls"]))
    variances = stacked(slots["variance"]) if "variance" in slots else np.empty((len(rows), 0))
    states = np.concatenate(fields, axis=2, dtype=np.int32)
    return Draws(unconstrained(model, target, posterior), states, np.array(variances, float))
