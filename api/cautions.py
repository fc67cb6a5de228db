"""What a user must hear although the run goes on. In Python, these reach the standard error."""

from typing import TYPE_CHECKING, Any

from .data.cohort import Cohort
from .data.outliers import guard_outliers
from .log import logger

if TYPE_CHECKING:
    import xarray as xr

_MOST_PRIOR_SHARE = 0.5


def guarded(cohort: Cohort, keep_outliers: bool) -> Cohort:
    """`guard_outliers`, with a warning if it changes the trait."""
    safe = guard_outliers(cohort, keep_outliers)
    if safe.trait is not cohort.trait:
        logger.warning(safe.notes[-1])
    return safe


def announce_structure(given: Cohort, corrected: Cohort) -> Cohort:
    """Warn of a correction for structure that the caller did not ask for."""
    record = corrected.structure
    if record and record is not given.structure and record.detected:
        logger.warning(" ".join(record.notes))
    return corrected


def add_cautions(result: "xr.DataTree") -> None:
    """Warn of what may mislead in a fit that has converged, and keep that in its summary."""
    from .analysis.results import add_to_summary, summary  # The scan does without xarray.

    add_to_summary(result, cautions=(cautions := _of_residual_prior(summary(result))))
    for caution in cautions:
        logger.warning(caution)


def _of_residual_prior(summary: dict[str, Any]) -> list[str]:
    """The residual variance's prior adds squares to the data's, so it sets a floor under it."""
    chosen = summary["prior"]["hyperparameters"]
    if "residual_variance_scale" not in chosen:
        return []
    squares = chosen["residual_variance_freedom"] * chosen["residual_variance_scale"]
    if squares < _MOST_PRIOR_SHARE * summary["samples"] * summary["residual_variance"]["mean"]:
        return []
    return [
        "The loci explain so much that the prior, and not the data, sets the residual variance. "
        "The heritability may be higher than reported, and small loci may be missed. Fit again "
        f"with a --heritability nearer to 1 than {chosen['heritability']:g}, such as 0.999."
    ]
