"""`bayesloci scan`."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .data.errors import InputError
from .data_options import DataOptions
from .log import conclude, logging_to, tell
from .options import ReportFlag, RunOptions, SchedulerFlag, comma_list
from .spreading import client_of

if TYPE_CHECKING:
    from .models.scan_prior import ScanPrior


def _flag(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Prior")


@dataclass(frozen=True)
class PriorOptions:
    """The fields of `ScanPrior` as flags."""

    prior_odds: Annotated[float, _flag("ODDS", "That a variant is associated.")] = 1e-4
    model_weights: Annotated[
        str, _flag("W,W,W,W,W", "Of genotypic, additive, dominant, recessive and codominant.")
    ] = "1,1,1,1,1"
    literal_prior: Annotated[
        bool, _flag(None, "Bae et al.'s prior on the raw trait and intercept.", "--literal-prior")
    ] = False
    prior_shape: Annotated[float, _flag("A1", "Of the gamma prior on the precision.")] = 1.0
    prior_scale: Annotated[float, _flag("A2", "Of the gamma prior on the precision.")] = 1.0
    prior_mean: Annotated[str, _flag("B0,B1,B2", "Of the polynomial's coefficients.")] = "0,0,0"
    prior_precision: Annotated[
        str, _flag("R0,R1,R2", "Of the coefficients: a diagonal, or nine entries by row.")
    ] = "1,1,1"

    def prior(self) -> "ScanPrior":
        from .models.scan_prior import ScanPrior

        precision = _numbers("--prior-precision", self.prior_precision)
        rows = [precision[:3], precision[3:6], precision[6:]]
        return ScanPrior(
            literal=self.literal_prior,
            shape=self.prior_shape,
            scale=self.prior_scale,
            mean=_numbers("--prior-mean", self.prior_mean),
            precision=rows if len(precision) == 9 else precision,
            prior_odds=self.prior_odds,
            model_weights=_numbers("--model-weights", self.model_weights),
        )


def _numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(word) for word in comma_list(text) or ()]
    except ValueError:
        raise InputError(f"{flag} is {text!r}. Give numbers, separated by commas.") from None


def scan_command(
    data: DataOptions,
    run: RunOptions,
    prior: PriorOptions,
    min_genotype_count: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Rarer genotypes make a SNP additive only."),
    ] = 5,
    permutations: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Permute the trait, for false positive rates."),
    ] = 0,
    report: ReportFlag = True,
    scheduler: SchedulerFlag = None,
) -> None:
    """Compare five genetic models with the null at each variant, for one trait or many."""
    # Unless told before its import, polars holds on to the memory that reading the variants freed.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    from .scan_output import FILES, closing_lines, write_scans
    from .scanning import ScanSettings

    settings = ScanSettings(prior.prior(), min_genotype_count, permutations, run.seed, run.threads)
    with (
        # The traits decide where the files go, so `write_scans` names them.
        run.folder(FILES, vars(data).values(), writes=()) as folder,
        logging_to(run.out, "scan"),
        client_of(scheduler) as client,
    ):
        cohorts = data.cohorts(run.threads, keep_uninformative=True)
        for cohort in cohorts:
            tell(cohort.log_lines())
        chosen = (f"{name} {value}" for name, value in settings.as_dict()["prior"].items())
        tell([f"Prior: {'; '.join(chosen)}."])
        with folder.staging():
            summaries = write_scans(cohorts, settings, folder, data, report, client)
        for summary in summaries:
            conclude(closing_lines(summary))
        conclude([f"Results are in {run.out}."])
