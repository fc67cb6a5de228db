"""`bayesloci fit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .cross_options import CrossOptions, CrossPriorOptions, refuse_flags
from .data_options import DataOptions
from .defaults import ALPHA, CHAINS, COST, TIME_LIMIT, TUNE
from .limits import check_files, check_settings
from .log import conclude, logging_to, tell
from .options import (
    ReportFlag,
    RunOptions,
    SchedulerFlag,
    changed,
    comma_list,
    flag,
    for_json,
)
from .spreading import client_of

INCOMPLETE, NOT_CONVERGED = 1, 3
_ANY_PRIOR = {"expected_loci", "heritability"}
_PRIORS = (
    "laplace (the default), peltola, student_t, bayes_r, guan_stephens, frequency_dependent "
    "or annotated."
)


def fit_command(
    data: DataOptions,
    cross: CrossOptions,
    cross_priors: CrossPriorOptions,
    run: RunOptions,
    prior: Annotated[str | None, flag("Model", "NAME", _PRIORS)] = None,
    annotations: Annotated[
        Path | None, flag("Model", "FILE", "Numbers by variant ID, for --prior annotated.")
    ] = None,
    model: Annotated[
        Path | None, flag("Model", "FILE.py", "Your own priors: a file with `model(cohort)`.")
    ] = None,
    types: Annotated[
        str | None,
        flag("Model", "A,AH", "Among A, H, D, R and AH; or 'pseudo'. By default A,AH."),
    ] = None,
    expected_loci: Annotated[
        float | None,
        flag("Model", "N", "Prior mean. By default 30, or a tenth of the variants; 3 in a cross."),
    ] = None,
    loci_variance: Annotated[
        float | None, flag("Model", "N", "The prior variance. By default about the mean squared.")
    ] = None,
    heritability: Annotated[
        float | None,
        flag("Model", "SHARE", "Expected, of what the covariates leave. By default 0.3."),
    ] = None,
    prevalence: Annotated[
        float | None,
        flag("Model", "SHARE", "Of cases in the population, to correct the heritability."),
    ] = None,
    min_genotype_count: Annotated[
        int | None,
        flag("Model", "N", "Rarer genotypes make a SNP additive. By default 5.", min=0),
    ] = None,
    regions: Annotated[
        str, flag("Model", "ld|map|FILE", "LD blocks, gaps over 0.01 cM, or a BED file of genes.")
    ] = "ld",
    cost: Annotated[
        float, flag("Model", "W", "The weight of false discoveries in the Bayes error.")
    ] = COST,
    alpha: Annotated[float, flag("Crosses", "P", "The level that sets a test's width.")] = ALPHA,
    chains: Annotated[int, flag("Run", "N", "Chains, from dispersed starts.")] = CHAINS,
    draws: Annotated[
        int | None, flag("Run", "N", "Draws in each chain. By default, until converged.")
    ] = None,
    tune: Annotated[int, flag("Run", "N", "Tuning draws, which are discarded.")] = TUNE,
    time_limit: Annotated[
        float, flag("Run", "SECONDS", "Stop then, with exit code 3. The same command carries on.")
    ] = TIME_LIMIT,
    report: ReportFlag = True,
    scheduler: SchedulerFlag = None,
) -> None:
    """Find the loci behind a trait, by Bayesian variable selection over the whole genome."""
    priors: dict[str, Any] = {
        "prior": prior,
        "annotations": annotations,
        "expected_loci": expected_loci,
        "loci_variance": loci_variance,
        "heritability": heritability,
        "min_genotype_count": min_genotype_count,
        **({"pseudo": True} if str(types).lower() == "pseudo" else {"types": comma_list(types)}),
    }
    priors = {name: value for name, value in priors.items() if value is not None}
    if cross.cross:
        refuse_flags(priors.keys() - _ANY_PRIOR, "cannot go with --cross")
    else:
        level = {} if alpha == ALPHA else {"alpha": alpha}
        refuse_flags(changed(cross) | changed(cross_priors) | level, "can only go with --cross")
    if cross_priors.expected_pairs is not None and not cross_priors.epistasis:
        refuse_flags(["expected_pairs"], "can only go with --epistasis")
    priors |= changed(cross_priors)
    length = {"chains": chains, "draws": draws, "tune": tune, "time_limit": time_limit}
    check_settings(priors | length | {"cost": cost, "alpha": alpha, "prevalence": prevalence})
    genes = None if regions in ("ld", "map") else Path(regions)
    check_files(annotations=annotations, model=model, regions=genes)

    from .analysis.results import add_to_summary, summary, table_names
    from .closing import closing_lines
    from .fitting import fit
    from .model_file import read_model
    from .resuming import folder_and_checkpoint
    from .sampling import check_chains
    from .storage import files_of_fit, write_result

    check_chains(chains, draws)
    given = {"annotations": annotations, "model": model} | changed(cross)
    files = for_json({name: value for name, value in given.items() if value is not None})
    writes = files_of_fit(bool(cross.cross), report)
    inputs = [*vars(data).values(), *given.values(), genes]
    held = folder_and_checkpoint(run.out, run.overwrite, draws, writes, inputs)
    with held as (folder, checkpoint), logging_to(run.out, "fit"), client_of(scheduler) as client:
        cohort = cross.read(data) if cross.cross else data.cohort(run.threads)
        tell(cohort.log_lines())
        result = fit(
            read_model(model, cohort, data.keep_outliers) if model else cohort,
            chains=chains,
            draws=draws,
            tune=tune,
            time_limit=time_limit,
            regions=regions,
            cost=cost,
            alpha=alpha,
            prevalence=prevalence,
            seed=run.seed,
            threads=run.threads,
            scheduler=client,
            checkpoint=checkpoint,
            keep_outliers=True,  # The data's options have settled that.
            **priors,
        )
        add_to_summary(result, inputs=data.as_dict() | files)
        with folder.staging():
            write_result(result, folder)
            if report and table_names(result):
                _write_report(result, folder)
        if not (found := summary(result))["failures"]:
            checkpoint.mark_reported()
        conclude([*closing_lines(result), f"Results are in {run.out}."])
    if found["failures"]:
        raise typer.Exit(INCOMPLETE)
    if found["settings"]["timed_out"] or not (draws or found["converged"]):
        raise typer.Exit(NOT_CONVERGED)


def _write_report(result: Any, folder: Any) -> None:
    """If the report fails, the result is written again with a summary that says so."""
    from .analysis.assembly import sparing_the_draws
    from .analysis.results import add_to_summary, summary
    from .reporting import page_of
    from .storage import write_result

    failures, page = summary(result)["failures"], None
    with sparing_the_draws("The report", failures):
        page = page_of(result).html()
    if page:
        folder.write_report("report.html", page)
    else:
        add_to_summary(result, failures=failures)
        write_result(result, folder)
