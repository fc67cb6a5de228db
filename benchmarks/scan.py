"""Time `bayesloci scan` against `plink2 --glm`, as whole commands with the same threads.

    python benchmarks/scan.py PREFIX PLINK2 [--threads 1] [--repeats 3]

PREFIX names a .bed, .bim and .fam, with a quantitative trait in the .fam and covariates in
PREFIX.covar. `bayesloci simulate --covariates 2` writes such files.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import BAYESLOCI, Command, Cost, measure

TRAITS = 10


def fresh_cost(command: Command) -> Cost:
    """With an empty folder for the results, so that deleting earlier ones is not timed."""
    with TemporaryDirectory() as folder:
        return measure([*command, "--out", Path(folder, "result")])


def median_costs(commands: dict[str, Command], repeats: int) -> dict[str, Cost]:
    """The commands take turns, so that a change in the machine's load reaches them all."""
    rounds = [[fresh_cost(command) for command in commands.values()] for _ in range(repeats)]
    return dict(zip(commands, map(Cost._make, np.median(rounds, axis=0)), strict=True))


def write_traits(prefix: Path, path: Path) -> None:
    """Noisy copies of the trait of the .fam."""
    fam = np.loadtxt(f"{prefix}.fam", str, usecols=(0, 1, 5), comments=None)
    fam = fam[~np.isin(fam[:, 2], ("NA", "-9"))]
    trait = fam[:, 2:].astype(float)
    noise = np.random.default_rng(1).normal(0, trait.std(), (len(fam), TRAITS))
    header = "\t".join(["FID", "IID", *(f"trait{number}" for number in range(TRAITS))])
    np.savetxt(path, np.hstack([fam[:, :2], trait + noise]), "%s", "\t", header=header, comments="")


def report(costs: dict[str, Cost], mapped_bytes: dict[str, int]) -> None:
    print(f"{'':<22}{'CPU s':>8}{'wall s':>8}{'MB beyond the mapped .bed':>27}")
    for name, cost in costs.items():
        beyond = (cost.peak_bytes - mapped_bytes.get(name, 0)) / 1e6
        print(f"{name:<22}{cost.cpu:>8.2f}{cost.wall:>8.2f}{beyond:>27.0f}")
    for first, second, target in [("scan", "plink2", 0.5), ("ten traits", "scan", 4)]:
        cpu, wall, _ = np.divide(costs[first], costs[second])
        print(f"{first + ' / ' + second:<22}{cpu:>8.2f}{wall:>8.2f}   target: at most {target}")
    print("Other targets: a scan in 500 MB; the permutations in 60 s.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("prefix", type=Path)
    parser.add_argument("plink2")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    with TemporaryDirectory() as scratch:
        folder, threads = Path(scratch), ["--threads", options.threads]
        data = ["--bfile", options.prefix, "--covar", f"{options.prefix}.covar", *threads]
        scan = [BAYESLOCI, "scan", "--no-report", "--structure", "none"]
        shape = ["--samples", 843, "--variants", 50_000, "--covariates", 2]
        measure([BAYESLOCI, "simulate", *shape, "--out", folder / "small"])
        small = next(folder.glob("small/*.bed")).with_suffix("")
        write_traits(options.prefix, folder / "traits.tsv")
        commands: dict[str, Command] = {
            "plink2": [options.plink2, *data, "--glm", "hide-covar"],
            "scan": [*scan, *data],
            "ten traits": [*scan, *data, "--pheno", folder / "traits.tsv"],
        }
        fresh_cost(commands["scan"])  # Fills the compiler's cache and the system's file cache.
        costs = median_costs(commands, options.repeats)
        permute = ["--bfile", small, "--covar", f"{small}.covar", "--permutations", 1000, *threads]
        costs["1,000 permutations"] = fresh_cost([*scan, *permute])
        mapped = dict.fromkeys(["scan", "ten traits"], Path(f"{options.prefix}.bed").stat().st_size)
        report(costs, mapped | {"1,000 permutations": Path(f"{small}.bed").stat().st_size})


if __name__ == "__main__":
    main()
