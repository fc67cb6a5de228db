"""Time `bayesloci fit` under each named prior, and under the model files in own_priors/.

    python benchmarks/priors.py PREFIX [--only NAME ...] [--draws N] [--seeds 3]

PREFIX names a .bed, .bim and .fam, with a quantitative trait in the .fam and covariates in
PREFIX.covar. The yardstick is the effective samples of the slowest quantity for each CPU-second of
the whole command. The quantities are the model size, the heritability, and the inclusion of each
variant whose probability is between 0.05 and 0.95. Each figure is the median over the seeds.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
from timing import BAYESLOCI, Command, measure
from yardstick import read_fit

import bayesloci as bl
from bayesloci.models.priors import DEFAULT_PRIOR, PRIORS

DEFAULT, LEAST_RATIO = DEFAULT_PRIOR, 0.5
OWN = {path.stem: path for path in sorted(Path(__file__).with_name("own_priors").glob("*.py"))}


class Score(NamedTuple):
    cpu: float
    draws: float
    effective: float
    rate: float
    converged: float


def score(command: Command, folder: Path) -> Score:
    cost, result = measure([*command, "--out", folder]), bl.load(folder)
    run = read_fit(cost, result, ("model_size", "heritability"), by_variant=True)
    effective = min(run.effective_samples().values())
    draws = result["posterior"].sizes["draw"]
    return Score(cost.cpu, draws, effective, effective / cost.cpu, bl.summary(result)["converged"])


def write_annotations(prefix: Path, path: Path) -> None:
    """Three annotations that mark variants at random."""
    ids = np.loadtxt(f"{prefix}.bim", str, usecols=1, comments=None)
    rng = np.random.default_rng(1)
    marks = {f"share_{share}": rng.binomial(1, share, len(ids)) for share in (0.02, 0.1, 0.3)}
    pl.DataFrame({"variant_id": ids} | marks).write_csv(path, separator="\t")


def prior_flags(name: str, annotations: Path) -> Command:
    if name in OWN:
        return ["--model", OWN[name]]
    return ["--prior", name, *(["--annotations", annotations] if name == "annotated" else [])]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*PRIORS, *OWN], default=[*PRIORS, *OWN])
    parser.add_argument("--draws", type=int, help="in each chain; by default, until converged")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    fit: Command = [BAYESLOCI, "fit", "--no-report", "--overwrite", "--threads", 1]
    fit += ["--bfile", options.prefix, "--covar", f"{options.prefix}.covar"]
    length = ["--draws", options.draws] if options.draws else []
    print(f"{'':<22}{'CPU s':>8}{'draws':>8}{'ESS':>8}{'ESS/s':>8}{'ratio':>8}  converged")
    with TemporaryDirectory() as scratch:
        annotations, folder = Path(scratch, "annotations.tsv"), Path(scratch, "result")
        write_annotations(options.prefix, annotations)
        medians = {}
        for name in dict.fromkeys([DEFAULT, *options.only]):
            command = [*fit, *prior_flags(name, annotations)]
            measure([*command, "--draws", 20, "--tune", 8, "--out", folder])  # Fills the caches.
            scores = [
                score([*command, *length, "--seed", seed], folder) for seed in range(options.seeds)
            ]
            medians[name] = found = Score._make(np.median(scores, axis=0))
            print(
                f"{name:<22}{found.cpu:>8.1f}{found.draws:>8.0f}{found.effective:>8.0f}"
                f"{found.rate:>8.1f}{found.rate / medians[DEFAULT].rate:>8.2f}"
                f"  {sum(each.converged for each in scores)} of {len(scores)}",
                flush=True,
            )
    print(f"Target: a ratio of at least {LEAST_RATIO} for {', '.join(OWN)}.")


if __name__ == "__main__":
    main()
