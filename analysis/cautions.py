"""What may mislead in a fit that has converged."""

import logging
from typing import Any

_MOST_PRIOR_SHARE = 0.5


def with_cautions(summary: dict[str, Any]) -> dict[str, Any]:
    """Warn of them, and keep them in the summary."""
    cautions = _of_residual_prior(summary)
    for caution in cautions:
        logging.getLogger(__package__).warning(caution)
    return summary | {"cautions": cautions}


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
