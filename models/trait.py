"""The likelihood of a trait, with the effects of loci and covariates integrated out."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob

from ..data.compiled import Array
from ..data.errors import InputError
from .elicitation import ScaledInverseChiSquare, residual_prior
from .loci import Declared
from .ops import Lookup, Tensor, Terms, list_terms, term_matrix
from .variables import SpaceVariable, is_given, vector_parameter


def Trait(
    name: str,
    loci: Declared,
    *,
    effect_scale: Any,
    residual_variance: ScaledInverseChiSquare | Any = None,
    variant_scale: Any = None,
    variance_share: Any = None,
    offset: Any = None,
) -> Tensor:
    """Declare the cohort's trait, observed, in the current model.

        y = offset + E a + X b + e      e ~ Normal(0, s2 I)      a flat
        b | s2 ~ Normal(0, s2 D)        sqrt(D_tt) = effect_scale[kind] * variant_scale[variant]

    E holds the intercept and the covariates, and X the terms of the loci. The density is that
    of the n - q contrasts which E leaves, with a and b integrated out.

    Parameters
    ----------
    effect_scale
        The prior SD of an effect, in residual SDs: one value, or one for each kind of term that
        the types use, in the order A, H, D, R.
    residual_variance
        s2: a `ScaledInverseChiSquare` prior, which is integrated out too, or any positive number
        or PyMC variable. By default, a weak prior in the trait's own units.
    variant_scale
        One for each of `cohort.variants`.
    variance_share
        One for each of `cohort.variants`. D is divided by their sum over the included loci, so
        that the loci share a fixed total, as Guan and Stephens propose.
    offset
        One for each sample: a part of the mean that other variables of the model explain.
    """
    space, cohort = loci.space, loci.space.cohort
    residual = residual_prior(cohort) if residual_variance is None else residual_variance
    collapsed = isinstance(residual, ScaledInverseChiSquare)
    if collapsed and not all(isinstance(value, Real) and value > 0 for value in residual):
        raise InputError(
            f"The residual variance's prior must be made of fixed numbers above 0, not {residual}. "
            "For a hyperprior, give `residual_variance` a PyMC variable."
        )
    kinds, variants = f"kinds of term ({', '.join(space.kinds)})", space.variant_count
    parameters = TraitParameters(
        loci.state,
        loci.variances,
        vector_parameter("effect_scale", effect_scale, len(space.kinds), kinds),
        vector_parameter("variant_scale", variant_scale, variants, "variants"),
        vector_parameter("variance_share", variance_share, variants, "variants"),
        vector_parameter("residual_variance", residual if collapsed else None, 2, "parameters"),
        vector_parameter("residual_variance", None if collapsed else residual, 1, "trait"),
        vector_parameter("offset", offset, cohort.sample_count, "samples"),
    )
    signature = f"(s,f),(a),(b),(c),(d),(e),(g),(h)->({cohort.sample_count})"
    variable = TraitVariable(space, signature=signature).declare(*parameters)
    return pm.modelcontext(None).register_rv(variable, name, observed=cohort.trait)


class TraitParameters(NamedTuple):
    state: Tensor
    locus_variance: Tensor
    effect_scale: Tensor
    variant_scale: Tensor
    variance_share: Tensor
    residual_prior: Tensor  # (nu, s0), where s2 is integrated out
    residual_variance: Tensor  # s2, where it is not
    offset: Tensor

    def term_scales(self, slots: Tensor, variants: Tensor, kinds: Tensor, loci: Tensor) -> Tensor:
        """The square roots of D's diagonal, for tensors or arrays."""
        scales = self.effect_scale[kinds]
        if is_given(self.variant_scale):
            scales = scales * self.variant_scale[variants]
        if is_given(self.locus_variance):
            scales = scales * self.locus_variance[slots] ** 0.5
        if is_given(self.variance_share):
            scales = scales / self.variance_share[loci].sum() ** 0.5
        return scales


class TraitVariable(SpaceVariable):
    name = "trait"
    dtype = "float64"
    _print_name = ("Trait", r"\operatorname{Trait}")

    def rng_fn(self, rng: np.random.Generator, *arguments: Array) -> Array:
        """Draw b and e from their priors, holding a at its least-squares value."""
        given, cohort = TraitParameters(*arguments[:-1]), self.space.cohort
        terms, response = self._scaled_terms(given), self._response(given)
        genetic = terms @ rng.normal(size=terms.shape[1])
        deviations = genetic - genetic.mean() + rng.normal(size=cohort.sample_count)
        fixed = cohort.trait - cohort.residualise(response)
        return fixed + _residual_deviation(given, 0, 0.0, rng) * deviations

    def replicate(self, rng: np.random.Generator, *arguments: Array) -> Array:
        """Draw s2, b and a from their posterior, given the loci, and then new residuals."""
        given, cohort = TraitParameters(*arguments[:-1]), self.space.cohort
        terms = cohort.residualise(self._scaled_terms(given))
        left = cohort.residualise(self._response(given))
        factor = np.linalg.cholesky(np.eye(terms.shape[1]) + terms.T @ terms)
        scaled = np.linalg.solve(factor, left @ terms)
        samples, rank = cohort.basis.shape
        deviation = _residual_deviation(given, samples - rank, left @ left - scaled @ scaled, rng)
        effects = np.linalg.solve(factor.T, scaled + deviation * rng.normal(size=len(scaled)))
        noise = cohort.basis @ rng.normal(size=rank) + rng.normal(size=samples)
        return cohort.trait - left + terms @ effects + deviation * noise

    def _scaled_terms(self, given: TraitParameters) -> Array:
        terms = list_terms(self.space, given.state)
        scales = given.term_scales(terms.slots, terms.variants, terms.kinds, terms.loci)
        return term_matrix(self.space, given.state) * scales

    def _response(self, given: TraitParameters) -> Array:
        return self.space.cohort.trait - (given.offset if is_given(given.offset) else 0.0)


def _residual_deviation(
    given: TraitParameters, contrasts: int, squares: float, rng: np.random.Generator
) -> float:
    """A draw of sqrt(s2), after seeing some contrasts with this sum of squares."""
    if is_given(given.residual_variance):
        return np.sqrt(given.residual_variance[0])
    freedom, scale = given.residual_prior
    return np.sqrt((freedom * scale + squares) / rng.chisquare(freedom + contrasts))


@_logprob.register(TraitVariable)
def _trait_logp(op: TraitVariable, values: list[Tensor], *inputs: Tensor, **kwargs: Any) -> Tensor:
    """With W = D^(1/2), A = I + W X'MX W, c = W X'My and S = y'My - c' A^-1 c, it is

    -log|A|/2 - (n - q)/2 log(2 pi s2) - S / (2 s2), or its integral over the prior of s2.
    """
    given, cohort = TraitParameters(*inputs[2:]), op.space.cohort
    terms = Terms(*Lookup("terms", op.space)(given.state))
    observed = np.array_equal(getattr(values[0], "data", None), cohort.trait)
    if observed and not is_given(given.offset):
        total, products = (cohort.residualise(cohort.trait) ** 2).sum(), terms.products
    else:
        response = values[0] - given.offset if is_given(given.offset) else values[0]
        response -= response.mean()
        response -= cohort.basis @ pt.dot(response, cohort.basis)
        total, products = (response**2).sum(), response @ Lookup("matrix", op.space)(given.state)

    # A leading term of zeros changes nothing, and spares LAPACK an empty matrix.
    scales = given.term_scales(terms.slots, terms.variants, terms.kinds, terms.loci)
    order = scales.shape[0] + 1
    matrix = pt.eye(order)[1:, 1:].inc(scales[:, None] * terms.gram * scales)
    factor = pt.linalg.cholesky(matrix)
    scaled = pt.zeros(order)[1:].set(scales * products)
    remaining = total - (pt.linalg.solve_triangular(factor, scaled, lower=True) ** 2).sum()
    log_determinant = 2 * pt.log(pt.diagonal(factor)).sum()

    contrasts = cohort.sample_count - cohort.basis.shape[1]
    if is_given(given.residual_variance):
        variance = given.residual_variance[0]
        spread = contrasts * pt.log(2 * np.pi * variance) + remaining / variance
        return -(log_determinant + spread) / 2
    freedom, prior_squares = given.residual_prior[0], given.residual_prior.prod()
    constant = pt.gammaln((contrasts + freedom) / 2) - pt.gammaln(freedom / 2)
    constant += (freedom * pt.log(prior_squares) - contrasts * np.log(np.pi)) / 2
    spread = (contrasts + freedom) * pt.log(prior_squares + remaining)
    return constant - (log_determinant + spread) / 2


@_support_point.register(TraitVariable)
def _trait_support_point(op: TraitVariable, variable: Tensor, *inputs: Tensor) -> Tensor:
    return pt.constant(op.space.cohort.trait)
