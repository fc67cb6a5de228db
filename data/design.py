"""Which samples a trait and its covariates leave, and the covariates' columns for them."""

from collections.abc import Sequence

import numpy as np

from .compiled import Array
from .errors import UnusableTraitError
from .filters import Tally
from .population import covariate_basis
from .tables import listed
from .traits import Covariate, Trait

_FEWEST_SAMPLES = 3


def analysed_samples(eligible: Tally, trait: Trait, covariates: Sequence[Covariate]) -> Tally:
    tally = Tally(eligible.kept, dict(eligible.left_out))
    tally.leave_out(np.isnan(trait.values), "with a missing trait")
    for covariate in covariates:
        tally.leave_out(np.isnan(covariate.values), f"with a missing covariate ({covariate.name})")
    if shortage := tally.shortage(_FEWEST_SAMPLES, f"samples for {trait.name}"):
        raise UnusableTraitError(shortage, "too few samples")
    return tally


def design_columns(
    covariates: Sequence[Covariate], analysed: Array
) -> tuple[dict[str, Array], list[str]]:
    design: dict[str, Array] = {}
    notes = []
    for covariate in covariates:
        columns = covariate.columns(analysed)
        design |= columns
        if covariate.levels:
            notes.append(_category_note(covariate, analysed))
    return design, notes


def _category_note(covariate: Covariate, analysed: Array) -> str:
    """The smallest come first, since a misspelling makes a category of its own."""
    present, sizes = np.unique(covariate.values[analysed].astype(int), return_counts=True)
    named = (
        f"{covariate.levels[present[at]]} ({sizes[at]:,})" for at in sizes.argsort(stable=True)
    )
    return f"Covariate {covariate.name} is read as {len(sizes)} categories: {listed(named)}."


def design_matrix(design: dict[str, Array], samples: int) -> Array:
    return np.column_stack([np.empty((samples, 0)), *design.values()])


def design_rank(samples: int, *designs: dict[str, Array]) -> int:
    """The number of independent columns among the intercept and these designs together."""
    return covariate_basis(np.hstack([design_matrix(each, samples) for each in designs])).shape[1]


def check_rank(basis: Array) -> None:
    samples, rank = basis.shape
    if samples < rank + 2:
        raise UnusableTraitError(
            f"{samples:,} samples are too few for {rank - 1:,} covariate columns. "
            "Choose fewer with --covar-name.",
            "too few samples for the covariates",
        )
