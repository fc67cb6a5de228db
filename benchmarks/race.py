"""Race `bayesloci fit` against each peer that is given, on the same data in the same run.

    python benchmarks/race.py --bfile PREFIX [--bmagwa EXECUTABLE] [--gemma EXECUTABLE]
    python benchmarks/race.py --cross FILE --trait NAME --codes A,H,B [--epistasis] [--qtlbim]

BMAGWA needs a .fam of six columns without missing traits. R/qtlbim must be installed for Rscript.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from peers import run_bmagwa, run_gemma, run_qtlbim
from yardstick import print_race, run_fit

import bayesloci as bl

_BOTH = "model_size", "heritability"


def race_cohort(options: argparse.Namespace, folder: Path) -> None:
    prefix, seed, iterations = options.bfile, options.seed, options.iterations
    ours = ["--bfile", prefix, "--keep-outliers", "--seed", seed]
    if options.bmagwa or not options.gemma:
        runs, model = {}, Path(__file__).with_name("bmagwa_prior.py")
        if options.bmagwa:
            length = iterations or 800_000, options.sweep_every
            runs["BMAGWA"] = run_bmagwa(options.bmagwa, prefix, folder / "bmagwa", *length, seed)
        same = [*ours, "--model", model, "--structure", "none", "--maf", 0]
        runs["bayesloci"] = run_fit(same, options.draws, folder / "ours", _BOTH, by_variant=True)
        print_race(runs)
    if options.gemma:
        column = int(options.trait or 1)
        binary = bl.read_plink(prefix, trait=column).case is not None
        peer = run_gemma(
            options.gemma, prefix, column, binary, folder / "gemma", iterations or 120_000, seed
        )
        same = [*ours, "--pheno-name", column, "--structure", "polygenic", "--types", "A"]
        same += ["--prior", "peltola"]  # GEMMA's effects are normal too.
        fitted = run_fit(same, options.draws, folder / "ours", _BOTH, by_variant=False)
        print_race({"GEMMA": peer, "bayesloci": fitted})


def race_cross(options: argparse.Namespace, folder: Path) -> None:
    runs, data = {}, (options.cross, options.codes, options.trait, options.epistasis)
    if options.qtlbim:
        iterations = options.iterations or 200_000
        runs["R/qtlbim"] = run_qtlbim(*data, folder / "qtlbim", iterations, options.seed)
    ours = ["--cross", options.cross, "--pheno-name", options.trait, "--seed", options.seed]
    ours += ["--epistasis"] * options.epistasis
    runs["bayesloci"] = run_fit(ours, options.draws, folder / "ours", ("model_size",), False)
    print_race(runs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    data = parser.add_mutually_exclusive_group(required=True)
    data.add_argument("--bfile", type=Path)
    data.add_argument("--cross", type=Path)
    parser.add_argument("--trait", help="a cross's phenotype, or for GEMMA a trait's number")
    parser.add_argument("--codes", default="A,H,B", help="a cross's genotypes, for R/qtl")
    parser.add_argument("--epistasis", action="store_true")
    parser.add_argument("--bmagwa", type=Path)
    parser.add_argument("--gemma", type=Path)
    parser.add_argument("--qtlbim", action="store_true")
    parser.add_argument("--iterations", type=int, help="in each of the peer's two chains")
    parser.add_argument("--sweep-every", type=int, default=5000, help="BMAGWA's n_rao")
    parser.add_argument("--draws", type=int, default=10_000, help="in each of our four chains")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        (race_cross if options.cross else race_cohort)(options, Path(folder))


if __name__ == "__main__":
    main()
