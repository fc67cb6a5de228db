"""Effective samples of the slowest quantity, for each CPU-second of the whole command."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.sparse import csc_array
from timing import BAYESLOCI, Command, Cost, measure

import bayesloci as bl
from bayesloci.data.compiled import Array

_UNCERTAIN = 0.05, 0.95


class Run(NamedTuple):
    cost: Cost
    scalars: dict[str, Array]  # (chain, draw)
    included: csc_array | None = None  # (draws of all chains, variants)

    def effective_samples(self) -> dict[str, float]:
        found = {name: float(array_stats.ess(trace)) for name, trace in self.scalars.items()}
        if self.included is not None:
            shape, shares = self.scalars["model_size"].shape, self.included.mean(axis=0)
            uncertain = np.flatnonzero((shares > _UNCERTAIN[0]) & (shares < _UNCERTAIN[1]))
            traces = (self.included[:, [at]].toarray().reshape(shape) for at in uncertain)
            sizes = [float(array_stats.ess(trace, method="mean")) for trace in traces]
            found |= {"worst indicator": min(sizes)} if sizes else {}
        return found


def indicators(sizes: Array, variants: Array) -> csc_array:
    """From each draw's number of loci, and all their variants in one list."""
    draws = np.repeat(np.arange(len(sizes)), sizes)
    return csc_array((np.ones(len(draws)), (draws, variants)), (len(sizes), variants.max() + 1))


def run_fit(
    options: Command, draws: int, out: Path, scalars: tuple[str, ...], by_variant: bool
) -> Run:
    """One thread, since threads that share a core inflate CPU time. A short run compiles first."""
    command = [BAYESLOCI, "fit", *options, "--threads", 1, "--no-report", "--overwrite"]
    measure([*command, "--out", out, "--tune", 16, "--draws", 16])
    cost = measure([*command, "--out", out, "--draws", draws])
    return read_fit(cost, bl.load(out), scalars, by_variant)


def read_fit(cost: Cost, result: xr.DataTree, scalars: tuple[str, ...], by_variant: bool) -> Run:
    posterior = result["posterior"]
    rows = posterior["loci"].to_numpy().reshape(-1, posterior.sizes["slot"])
    included = indicators((rows >= 0).sum(axis=1), rows[rows >= 0]) if by_variant else None
    return Run(cost, {name: posterior[name].to_numpy() for name in scalars}, included)


def print_race(runs: dict[str, Run]) -> None:
    """The first is the peer, to which the others are compared."""
    slowest = []
    for name, run in runs.items():
        rates = {what: size / run.cost.cpu for what, size in run.effective_samples().items()}
        slowest.append(min(rates.values()))
        print(f"{name}: {run.cost.cpu:.1f} CPU s, {run.cost.peak_bytes / 1e6:.0f} MB")
        for what, rate in rates.items():
            trace = run.scalars.get(what)
            estimate = "" if trace is None else f"{trace.mean():10.3f} ± {trace.std():.3f}"
            print(f"  {what:<16}{rate:10.2f} ESS/s{estimate}")
        if len(slowest) > 1:
            print(f"  {slowest[-1] / slowest[0]:.1f} times {next(iter(runs))}, on the slowest")
