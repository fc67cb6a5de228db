"""Which parts of a result can be shared, and which tell of single samples."""

import xarray as xr

from .results import TABLES, along, as_frame, summary, without
from .small_groups import large_classes, pooled

BY_SAMPLE = "by_sample"  # an attribute that marks a variable as private
WITHHELD = "withheld"  # an attribute of a result, which lists the private parts that it lacks
_DRAWS = ("posterior", "slots", "sample_stats", "prior", "log_prior")
_FIGURES = ("chain_probability", "leads", "linkage", "quantiles", "predictor")
_WINDOWS = ("region_windows", "variant_windows")
_COARSENED = {"by_genotype": pooled, "class_means": large_classes}

type Groups = dict[str, xr.Dataset]


def split(result: xr.DataTree) -> tuple[xr.DataTree, Groups]:
    """The result as it can be shared, and the rest. A group that is not known here is private."""
    samples, shared, private = summary(result)["samples"], {}, {}
    for name, node in result.subtree_with_keys:
        group = node.to_dataset()
        if name in (".", *TABLES, *_FIGURES, *_WINDOWS):
            shared[name] = group
        elif name in _COARSENED:
            (dim,) = group.dims
            shared[name] = along(str(dim), _COARSENED[name](as_frame(group)))
            private[name] = group
        elif name in _DRAWS:
            names = [key for key, values in group.items() if _is_private(values, samples)]
            shared[name] = without(group, names)
            private |= {name: group[names].reset_coords(drop=True)} if names else {}
        else:
            private[name] = group
    tree = xr.DataTree.from_dict(shared)
    if WITHHELD in result.attrs:  # It was loaded without its private parts.
        private = {name: group for name, group in private.items() if name not in _COARSENED}
    else:
        tree.attrs[WITHHELD] = " ".join(private)
    return tree, private


def _is_private(variable: xr.DataArray, samples: int) -> bool:
    lengths = [variable.sizes[dim] for dim in variable.dims if dim not in ("chain", "draw", "slot")]
    return variable.name == "latent_calls" or BY_SAMPLE in variable.attrs or samples in lengths


def join(shared: xr.DataTree, private: Groups) -> None:
    """Undo `split`, in place."""
    for name, group in private.items():
        shared[name] = shared[name].to_dataset().assign(group) if name in _DRAWS else group
    if withheld(shared) <= private.keys():
        del shared.attrs[WITHHELD]


def withheld(result: xr.DataTree) -> set[str]:
    """The groups that a result lacks, whole or in part, because samples.nc was not there."""
    return set(result.attrs.get(WITHHELD, "").split())
