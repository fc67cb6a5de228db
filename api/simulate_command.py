"""`bayesloci simulate`."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option, echo

from .data.errors import InputError, check_rules
from .options import RunOptions, changed, comma_list, flag

_STEM = "cohort"
_CROSS, _CROSS_TRUTH = "cross.csv", "cross.truth.tsv"
_MOST_EFFECTS = 1000


@dataclass(frozen=True)
class CohortDesign:
    variants: Annotated[int, flag("A cohort", "N", "SNPs, about 5 kb apart.")] = 10_000
    types: Annotated[
        str, flag("A cohort", "A,D,R,H", "Additive, dominant, recessive or heterozygous loci.")
    ] = "A"
    effects: Annotated[
        str, flag("A cohort", "normal|laplace", "The distribution of the effects.")
    ] = "normal"
    covariates: Annotated[int, flag("A cohort", "N", "Covariates that affect the trait.")] = 0


@dataclass(frozen=True)
class CrossDesign:
    cross_type: Annotated[
        str | None, flag("A cross", "bc|f2|riself|risib", "Simulate a cross of this kind.")
    ] = None
    chromosomes: Annotated[int, flag("A cross", "N", "Autosomes.", min=1, max=200)] = 4
    length: Annotated[float, flag("A cross", "CM", "Of each chromosome.", min=1, max=2000)] = 100.0
    markers: Annotated[
        int | None, flag("A cross", "N", "In all. By default, one every 10 cM.", min=1, max=30_000)
    ] = None
    pairs: Annotated[
        int, flag("A cross", "N", "Pairs of loci that interact.", min=0, max=_MOST_EFFECTS)
    ] = 0
    environments: Annotated[
        int,
        flag("A cross", "N", "Each has an effect, and a locus.", min=0, max=_MOST_EFFECTS),
    ] = 0


def simulate_command(
    run: RunOptions,
    cohort: CohortDesign,
    cross: CrossDesign,
    samples: Annotated[
        int | None, Option(metavar="N", help="By default 1,000, or 250 in a cross.")
    ] = None,
    loci: Annotated[
        int | None, Option(metavar="N", help="Causal loci. By default 10, or 3 in a cross.")
    ] = None,
    heritability: Annotated[
        float, Option(metavar="SHARE", help="The loci's share of the trait's variance.")
    ] = 0.5,
    missing: Annotated[float, Option(metavar="SHARE", help="Missing calls.")] = 0.0,
) -> None:
    """Simulate a PLINK fileset with linkage disequilibrium, or a cross, with known loci."""
    given = {"samples": samples, "loci": loci, "heritability": heritability, "missing": missing}
    shared = {name: value for name, value in given.items() if value is not None}
    if cross.cross_type is None:
        _refuse_flags(cross, "is for a cross. Give --cross-type too")
        _cohort(run, cohort, **{"samples": 1000, "loci": 10, **shared})
    else:
        _refuse_flags(cohort, "is for a cohort, and cannot go with --cross-type")
        _cross(run, cross, cross.cross_type.lower(), **{"samples": 250, "loci": 3, **shared})


def _refuse_flags(design: CohortDesign | CrossDesign, problem: str) -> None:
    if given := list(changed(design)):
        raise InputError(f"--{given[0]} {problem}.")


def _cohort(run: RunOptions, design: CohortDesign, **shared: Any) -> None:
    from .data.simulate import simulate

    prefix = run.out / _STEM
    simulate(
        variants=design.variants,
        types=comma_list(design.types.upper()) or (),
        effects=design.effects.lower(),
        covariates=design.covariates,
        seed=run.seed,
        prefix=prefix,
        overwrite=run.overwrite,
        threads=run.threads,
        **shared,
    )
    echo(
        f"Simulated {shared['samples']:,} samples and {design.variants:,} variants, "
        f"of which {shared['loci']:,} are causal."
    )
    echo(f"Data: --bfile {prefix}" + (f" --covar {prefix}.covar" if design.covariates else ""))
    echo(f"Truth: {prefix}.truth.tsv")


def _cross(run: RunOptions, design: CrossDesign, kind: str, **shared: Any) -> None:
    from .data.simulate_cross import even_map, random_effects, simulate_cross

    loci = shared.pop("loci")
    rules = {
        "there must be a marker for each chromosome": (
            design.markers is None or design.markers >= design.chromosomes
        ),
        f"loci must be from 0 to {_MOST_EFFECTS:,}": 0 <= loci <= _MOST_EFFECTS,
        "the length must be a number": design.length > 0,
    }
    check_rules(rules, "Cannot simulate: ")
    count = design.markers or design.chromosomes * (round(design.length / 10) + 1)
    markers = even_map(design.chromosomes, count, design.length)
    effects = random_effects(markers, loci, design.pairs, design.environments, run.seed)
    simulation = simulate_cross(
        kind,
        effects=effects,
        markers=markers,
        environments=design.environments,
        step=0,
        seed=run.seed,
        path=run.out / _CROSS,
        overwrite=run.overwrite,
        **shared,
    )
    names = ",".join(simulation.cross.environment_names)
    echo(
        f"Simulated {shared['samples']:,} samples, {count:,} markers and {len(effects):,} effects."
    )
    echo(
        f"Data: --cross {run.out / _CROSS} --cross-type {kind} --pheno-name trait"
        + (" --epistasis" if design.pairs else "")
        + (f" --environment {names}" if names else "")
    )
    echo(f"Truth: {run.out / _CROSS_TRUTH}")
