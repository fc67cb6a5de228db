"""What a user must hear although the run goes on. In Python, these reach the standard error."""

from .data.cohort import Cohort
from .data.outliers import guard_outliers
from .data.population import Population
from .log import logger


def guarded[P: Population](cohort: P, keep_outliers: bool) -> P:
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
