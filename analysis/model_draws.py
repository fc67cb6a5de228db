"""A result's draws, in the form that PyMC's own functions read."""

import pymc as pm
import xarray as xr

from .fitted import Fitted, kept_model, whole_draws


def model_draws(result: xr.DataTree, model: pm.Model | None = None) -> xr.DataTree:
    """Each free variable's draws under its own name, for `pm.sample_posterior_predictive`.

    A result keeps the slots out of its `posterior`, where ArviZ would summarise them one by one.
    A result that was loaded from a folder needs its model, which is checked against it.
    For a binary or ordinal trait, these are the draws whose liabilities the result keeps.
    """
    model = pm.modelcontext(model or kept_model(result))
    fitted, posterior = Fitted.of("result", result, model, None), whole_draws(result)[0]
    target, shape, dims = fitted.target, (fitted.chains, fitted.length), ("chain", "draw", "slot")
    states, variances = fitted.draws.states, fitted.draws.variances
    variables: dict[str, tuple] = {
        target.state_name: ((*dims, "field"), states.reshape(*shape, *states.shape[1:]))
    }
    if target.variances_name:
        variables[target.variances_name] = dims, variances.reshape(*shape, -1)
    posterior = posterior.reset_coords(drop=True)
    declared = {
        rv.name: posterior.get(f"{rv.name}_declared", posterior[rv.name])
        for rv in model.free_RVs
        if rv.name not in variables
    }
    labels = {name: posterior[name] for name in ("chain", "draw")}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables | declared, labels)})
