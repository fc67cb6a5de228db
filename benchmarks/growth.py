"""How a default fit and a scan grow with the samples, the variants and the loci.

    python benchmarks/growth.py [--only NAME ...] [--time-limit 900]

The largest cohort is a .bed of 6 GB, which is written to the temporary folder.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import BAYESLOCI, Command, measure

COHORTS = {
    "base": (5000, 50_000, 30),
    "samples": (50_000, 50_000, 30),
    "variants": (5000, 500_000, 30),
    "both": (50_000, 500_000, 30),
    "few_loci": (10_000, 50_000, 30),
    "many_loci": (10_000, 50_000, 300),
}
_TIME_LIMIT_REACHED = 3


def time_cohort(samples: int, variants: int, loci: int, time_limit: float, folder: Path) -> None:
    shape = ["--samples", samples, "--variants", variants, "--loci", loci, "--seed", 12]
    measure([BAYESLOCI, "simulate", *shape, "--heritability", 0.7, "--out", folder / "data"])
    data: Command = ["--bfile", folder / "data/cohort", "--no-report", "--out"]
    mapped = (folder / "data/cohort.bed").stat().st_size
    print(f"{samples:,} samples, {variants:,} variants, {loci} loci")
    for name, options in (("scan", []), ("fit", ["--time-limit", time_limit])):
        cost = measure([BAYESLOCI, name, *options, *data, folder / name], _TIME_LIMIT_REACHED)
        beyond = (cost.peak_bytes - mapped) / 1e9
        print(f"  {name:<5}{cost.cpu:8.1f} CPU s{cost.wall:8.1f} s{beyond:6.2f} GB beyond the .bed")
    found = json.loads((folder / "fit/summary.json").read_text("utf-8"))
    print(
        "  {draws:,} draws; converged: {converged}".format(**found["convergence"]),
        "{mean:.0f} loci ({lower:.0f} to {upper:.0f})".format(**found["model_size"]),
        *found["convergence"]["problems"],
        sep="; ",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=COHORTS, default=list(COHORTS))
    parser.add_argument("--time-limit", type=float, default=900)
    options = parser.parse_args()
    for name in options.only:
        with TemporaryDirectory() as folder:
            time_cohort(*COHORTS[name], options.time_limit, Path(folder))


if __name__ == "__main__":
    main()
