"""From a run's draws to the `Predictor` that its result keeps."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from ...data.cohort import Cohort
from ...data.compiled import Array
from ...data.markers import mean_copies, repeatable_algebra, thinned
from ...data.products import INTERCEPT
from ...models.space import EMPTY
from ...samplers.runner import EFFECTS, stream
from ...samplers.target import Target
from ..heritability import describe_draws
from ..trace import Trace
from .marker_weights import component_loadings, polygenic_weights
from .predictor import GROUP, Predictor, term_covariances

_AVERAGED = 512  # Their mean's error adds 0.2% to a prediction's posterior variance.
_KEPT, _KEPT_WITH_MARKERS = 256, 64
_FEWEST_DRAWS = 4
_COLLINEAR = 1e-8
_TERMS_OF_CLASSES = np.array([[0.0, 1.0], [0.5, -0.5]])  # heterozygote and homozygote to x and h


class _Joint(NamedTuple):
    """Draws of all effects together, one to a row."""

    variants: Array  # (draws, slots), with EMPTY
    terms: Array  # (draws, slots, 2): additive and dominance effects
    columns: Array  # along the covariates' basis, and then the kinship's eigenvectors
    cuts: Array
    residual_variance: Array
    last_variance: Array  # the prior's, along the kinship's last eigenvector


class _Background(NamedTuple):
    """By rows: the posterior mean, and then the kept draws' deviations."""

    markers: Array
    weights: Array
    covariates: Array  # the effects of all but the principal components


def predictor_group(target: Target, trace: Trace, seed: int) -> dict[str, xr.Dataset]:
    if refusal := _refusal(target, trace):
        return {GROUP: xr.Dataset(attrs={"refusal": refusal})}
    rng = stream(seed, EFFECTS)
    with repeatable_algebra():
        predictor = _predictor(target.space.cohort, _joint_draws(target, trace, rng), rng)
    return {GROUP: predictor.as_group()}


def _refusal(target: Target, trace: Trace) -> str | None:
    cohort = target.space.cohort
    record = cohort.structure
    if cohort.kinship and not (record and record.polygenic and record.matrix is None):
        return (
            "Its kinship was given, so nothing says how new samples are related to the fitted "
            "ones. Fit again with the genotypes' own kinship: --structure polygenic, no --kinship."
        )
    if len(target.fields["offset"]):
        return "Its model has an `offset`, which new samples lack. Use covariates in its place."
    if len(trace.draws.states) < _FEWEST_DRAWS:
        return "It has too few draws for an interval. Fit again with more --draws."
    return None


def _joint_draws(target: Target, trace: Trace, rng: np.random.Generator) -> _Joint:
    """A trace lacks the covariates' and the polygenic effects, so all effects are drawn anew."""
    cohort, (chain, effects) = target.space.cohort, target.workspace(weights=False)
    chosen = thinned(np.arange(len(trace.draws.states)), _AVERAGED)
    draws, rows = trace.draws.take(chosen), []
    for at in range(len(chosen)):
        draw = draws.take(slice(at, at + 1))
        classes = describe_draws(chain, effects, draw, cohort.basis.shape[1], rng).effects[0]
        weight = chain.prior.shrinkage[-1] if cohort.kinship else 0.0
        columns = effects.covariates[INTERCEPT : chain.design.shrinkage.stop].copy()
        variance = effects.variance[0]
        rows.append((classes, columns, variance, variance * weight / (1 - weight)))
    classes, columns, variances, last_variances = map(np.array, zip(*rows, strict=True))
    latent = draws.hyperparameters[:, chain.graph.latent_start : chain.graph.latent_stop]
    cuts = np.pad(latent[:, cohort.sample_count :], ((0, 0), (min(len(cohort.levels), 1), 0)))
    variants = Trace(draws, trace.described, {}).variants(target.space)[0]
    return _Joint(variants, classes @ _TERMS_OF_CLASSES, columns, cuts, variances, last_variances)


def _predictor(cohort: Cohort, joint: _Joint, rng: np.random.Generator) -> Predictor:
    has_markers = cohort.structure is not None and cohort.structure.markers is not None
    count, filled = len(joint.variants), joint.variants != EMPTY
    kept = thinned(np.arange(count), _KEPT_WITH_MARKERS if has_markers else _KEPT)
    background = _background(cohort, joint, kept, rng)
    variant = np.union1d(joint.variants[filled], background.markers)
    loci = np.where(filled, np.searchsorted(variant, joint.variants), EMPTY)
    markers = np.searchsorted(variant, background.markers)
    classes = cohort.expected_counts[variant, :3]
    centre = classes @ [[0, 0], [1, 1], [2, 0]] / np.maximum(classes.sum(axis=1, keepdims=True), 1)

    def mean_by_variant(values: Array) -> Array:
        return np.bincount(loci[filled], values, len(variant)) / count

    additive, dominance = joint.terms[filled].T
    of_copies, between, of_heterozygotes = term_covariances(centre)
    polygenic, squares = np.zeros((2, len(variant)))
    polygenic[markers] = background.weights[0]
    squares[markers] = background.weights[0] ** 2 + background.weights[1:].var(axis=0, ddof=1)
    variance = of_copies * (mean_by_variant(additive**2) + squares)
    variance += 2 * between * mean_by_variant(additive * dominance)
    variance += of_heterozygotes * mean_by_variant(dominance**2)

    at_centre = (joint.terms[filled] * centre[loci[filled]]).sum(axis=1)
    intercept = np.bincount(np.nonzero(filled)[0], at_centre, count)
    intercept = intercept + joint.columns[:, 0] / np.sqrt(cohort.sample_count)
    # The kinship's markers were centred on their most likely calls, and not their expected ones.
    shift = background.weights @ (centre[markers, 0] - mean_copies(cohort, background.markers))
    varying = np.flatnonzero(np.ptp(cohort.covariates[:, : background.covariates.shape[1]], axis=0))
    means = cohort.covariates[:, varying].mean(axis=0)
    centred = cohort.covariates[:, varying] - means
    level_names = cohort.accounting()["trait"].get("levels", ("control", "case"))
    return Predictor(
        variant=variant.astype(np.int32),
        centre=centre,
        sparse=np.column_stack([mean_by_variant(additive), mean_by_variant(dominance)]),
        polygenic=polygenic,
        variance=np.maximum(variance, 0),
        loci=loci[kept].astype(np.int32),
        locus_effects=joint.terms[kept].astype(np.float32),
        markers=markers.astype(np.int32),
        marker_deviations=background.weights[1:].T.astype(np.float32),
        fixed=np.column_stack(
            [_estimates(intercept, kept) + shift, background.covariates[:, varying]]
        ),
        cuts=_estimates(joint.cuts, kept),
        covariate_means=means,
        covariate_covariance=centred.T @ centred / len(centred),
        covariate_names=[cohort.covariate_names[at] for at in varying],
        categories={name: list(levels) for name, levels in cohort.categories.items()},
        levels=dict(zip(level_names, cohort.levels.tolist(), strict=False)),
        residual_variance=float(joint.residual_variance.mean()),
        autosomes=int(cohort.autosomes),
        effect_is_first=~cohort.genotypes.flipped[variant],
    )


def _estimates(draws: Array, kept: Array) -> Array:
    """The mean of all draws, and then the kept draws' deviations from their own."""
    return np.concatenate([draws.mean(axis=0)[None], draws[kept] - draws[kept].mean(axis=0)])


def _background(
    cohort: Cohort, joint: _Joint, kept: Array, rng: np.random.Generator
) -> _Background:
    record = cohort.structure
    along, polygenic = np.hsplit(_estimates(joint.columns, kept), [cohort.basis.shape[1]])
    if record is None or record.markers is None:
        return _Background(np.empty(0, int), along[:, :0], _covariate_effects(cohort, along))
    markers, weights = record.markers, np.zeros((len(along), len(record.markers)))
    if cohort.kinship:
        variances = joint.last_variance[kept]
        weights, overlap = polygenic_weights(cohort, markers, polygenic, variances, rng)
        along = along - overlap  # The sampler's covariates also stand for what M took from Z w.
    effects, own = _covariate_effects(cohort, along), cohort.covariates.shape[1] - record.pcs
    if record.pcs:
        loadings = component_loadings(cohort, markers, cohort.covariates[:, own:])
        weights = weights + effects[:, own:] @ loadings
    return _Background(markers, weights, effects[:, :own])


def _covariate_effects(cohort: Cohort, along_basis: Array) -> Array:
    """In the covariates' own units. Collinear ones share their effect."""
    centred = cohort.covariates - cohort.covariates.mean(axis=0)
    scales = np.where(np.ptp(centred, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    inverse = np.linalg.pinv(cohort.basis[:, 1:].T @ (centred / scales), rcond=_COLLINEAR)
    return along_basis[:, 1:] @ inverse.T / scales
