"""`bayesloci simulate`."""

from typing import Annotated

from typer import Option, echo

from .options import RunOptions, comma_list

_STEM = "cohort"
_FILES = [f"{_STEM}.{suffix}" for suffix in ("bed", "bim", "fam", "pheno", "covar", "truth.tsv")]


def simulate_command(
    run: RunOptions,
    samples: Annotated[int, Option(metavar="N", help="Unrelated samples.")] = 1000,
    variants: Annotated[int, Option(metavar="N", help="SNPs, about 5 kb apart.")] = 10_000,
    loci: Annotated[int, Option(metavar="N", help="Causal variants.")] = 10,
    heritability: Annotated[
        float, Option(metavar="SHARE", help="The loci's share of the trait's variance.")
    ] = 0.5,
    types: Annotated[
        str, Option(metavar="A,D,R,H", help="Additive, dominant, recessive or heterozygous loci.")
    ] = "A",
    effects: Annotated[
        str, Option(metavar="normal|laplace", help="The distribution of the effects.")
    ] = "normal",
    missing: Annotated[float, Option(metavar="SHARE", help="Missing calls.")] = 0.0,
    covariates: Annotated[int, Option(metavar="N", help="Covariates that affect the trait.")] = 0,
) -> None:
    """Simulate a PLINK fileset with linkage disequilibrium, and a trait with known loci."""
    from .data.simulate import simulate

    with run.folder(*_FILES) as folder, folder.staging() as scratch:
        simulate(
            samples,
            variants,
            loci=loci,
            heritability=heritability,
            types=comma_list(types.upper()) or (),
            effects=effects.lower(),
            missing=missing,
            covariates=covariates,
            seed=run.seed,
            prefix=scratch / _STEM,
            threads=run.threads,
        )
    prefix = run.out / _STEM
    echo(f"Simulated {samples:,} samples and {variants:,} variants, of which {loci:,} are causal.")
    echo(f"Data: --bfile {prefix}" + (f" --covar {prefix}.covar" if covariates else ""))
    echo(f"Truth: {prefix}.truth.tsv")
