"""From the liability scale of a case-control sample to that of its population.

In the population, a liability is a normal predictor with variance T plus noise with variance 1 - T.
Sampling a share P of cases where the population has K spreads the predictor, so a probit model of
the sample explains more than T. Quadrature gives what it would explain in an endless sample, for
each T, and that curve is read backwards. It is the identity if P is K.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri

from ..data.compiled import Array

_POPULATION_SHARES = np.sin(np.linspace(0, np.pi / 2, 41)[1:-1, None]) ** 2
_PREDICTOR = np.linspace(-9, 9, 1801)
_SCORING_STEPS = 25


def population_share(explained: Array, cases: float, prevalence: float) -> Array:
    """T, from the share of the sample's liability that is explained and its share of cases."""
    in_sample = _sample_shares(cases, prevalence)
    return np.interp(explained, np.r_[0, in_sample, 1], np.r_[0, _POPULATION_SHARES[:, 0], 1])


def _sample_shares(cases: float, prevalence: float) -> Array:
    shares, x = _POPULATION_SHARES, _PREDICTOR
    risk = (ndtri(prevalence) + np.sqrt(shares) * x) / np.sqrt(1 - shares)
    ill, well = (np.exp(log_ndtr(sign * risk) - x**2 / 2) for sign in (1, -1))
    ill *= cases / ill.sum(axis=1, keepdims=True)
    well *= (1 - cases) / well.sum(axis=1, keepdims=True)
    everyone = ill + well
    return 1 - 1 / (1 + _probit_slopes(ill, well) ** 2 * (everyone @ x**2 - (everyone @ x) ** 2))


def _probit_slopes(ill: Array, well: Array) -> Array:
    """By Fisher scoring, for each row of the cases' and the controls' mass along the predictor."""
    design, fitted = np.vander(_PREDICTOR, 2), np.zeros((len(ill), 2))
    for _ in range(_SCORING_STEPS):
        means = fitted @ design.T
        density = -(means**2 + np.log(2 * np.pi)) / 2
        up, down = (np.exp(density - log_ndtr(sign * means)) for sign in (1, -1))
        information = design.T * ((ill + well) * up * down)[:, None] @ design
        score = (ill * up - well * down) @ design
        fitted += np.linalg.solve(information, score[..., None])[..., 0]
    return fitted[:, 0]
