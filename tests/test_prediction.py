"""Predictions against dense algebra, quadrature and the coverage of their intervals."""

import numpy as np
import pymc as pm
import pytest
from oracle import Z
from scipy.special import ndtr
from structured import families, two_populations

import bayesloci as bl

SCALE, NOISE, POLYGENIC = 0.5, 0.7, 1.5
QUICK = {"draws": 128, "tune": 20, "progress": False, "threads": 1, "keep_outliers": True}
REACH = 1.96


def one_locus_model(cohort, types=("AH",), **trait):
    """The first variant is the locus, so the posterior of a measured trait is normal."""
    with pm.Model() as model:
        weight = np.where(np.arange(cohort.variant_count) == 0, 0, -np.inf)
        loci = bl.Loci("loci", cohort, types=types, size=pm.DiracDelta.dist(1), log_weight=weight)
        bl.Trait("y", loci, effect_scale=SCALE, **trait)
    return model


def dense_posterior(columns, variances, trait):
    """Every sample's row of `columns`, the training samples first."""
    seen = columns[: len(trait)]
    covariance = np.linalg.inv(seen.T @ seen + np.diag(1 / np.array(variances)))
    return covariance @ seen.T @ trait, NOISE * covariance


def assert_normal(found, name, prefix, rows, posterior, kept, noise=0.0):
    """The means come from 512 independent draws, and the widths from `kept` of them."""
    mean, variance = rows @ posterior[0], (rows @ posterior[1] * rows).sum(axis=1)
    assert (np.abs(found[name].to_numpy() - mean) < Z * np.sqrt(variance / 512)).all()
    width = (found[f"{prefix}_upper"] - found[f"{prefix}_lower"]).to_numpy() / (2 * REACH)
    error = (width**2 - noise) / variance - 1
    assert np.abs(error).max() < Z * np.sqrt(2 / kept) * 1.1
    return error.mean()


def locus_columns(copies, training):
    terms = np.column_stack([copies[:, 0], copies[:, 0] == 1])
    return terms - terms[:training].mean(axis=0)


def test_relatives_match_a_dense_regression_on_every_marker():
    rng = np.random.default_rng(0)
    copies, _ = families(rng, 30, 6, 300)
    copies = rng.permutation(copies)
    age = 50 + 8 * copies[:, 1:40].sum(axis=1) + rng.normal(size=180)  # It shares in the kinship.
    trait = copies @ rng.normal(0, 0.1, 300) + (copies[:, 0] == 1) + age / 20 + rng.normal(size=180)
    covariates = np.column_stack([age, 2 * age, np.ones(180)])
    cohort = bl.Cohort.from_arrays(copies[:120], trait[:120], covariates[:120])
    cohort = bl.with_structure(cohort, "polygenic")
    model = one_locus_model(cohort, residual_variance=NOISE, polygenic_variance=POLYGENIC)
    found = bl.predict(bl.fit(model, **QUICK), copies[120:], covar=covariates[120:]).predictions

    markers = copies[:, cohort.variants["row"].to_numpy()[cohort.structure.markers]]
    markers = markers - markers[:120].mean(axis=0)
    each = POLYGENIC * 120 / (cohort.residualise(markers[:120]) ** 2).sum()
    columns = np.column_stack([np.ones(180), age, locus_columns(copies, 120), markers])
    variances = [np.inf, np.inf, SCALE**2, SCALE**2, *[each] * markers.shape[1]]
    posterior, new = dense_posterior(columns, variances, trait[:120]), columns[120:]
    assert_normal(found, "prediction", "trait", new, posterior, 64, NOISE)
    new[:, :2] = 0
    assert abs(assert_normal(found, "genetic_value", "genetic", new, posterior, 64)) < 0.2


@pytest.mark.parametrize("structure", ["none", "polygenic"])
def test_principal_components_are_projected(structure):
    rng = np.random.default_rng(1)
    copies, population = two_populations(rng, 200, 400, fst=0.1)
    trait = 3 * population + copies[:, 0] + rng.normal(size=200)
    cohort = bl.with_structure(bl.Cohort.from_arrays(copies[:150], trait[:150]), structure, pcs=2)
    polygenic = {"polygenic_variance": POLYGENIC} if cohort.kinship else {}
    result = bl.fit(one_locus_model(cohort, residual_variance=NOISE, **polygenic), **QUICK)
    found = bl.predict(result, copies[150:]).predictions

    markers = copies[:, cohort.variants["row"].to_numpy()[cohort.structure.markers]]
    means = markers[:150].mean(axis=0)
    standard = (markers - means) / np.sqrt(means * (1 - means / 2))
    components = standard @ np.linalg.svd(standard[:150], full_matrices=False)[2][:2].T
    columns = np.column_stack([np.ones(200), components, locus_columns(copies, 150)])
    variances = [np.inf] * 3 + [SCALE**2] * 2
    if polygenic:
        columns = np.hstack([columns, markers - means])
        variances += [POLYGENIC * 150 / (cohort.residualise(markers[:150]) ** 2).sum()] * len(means)
    posterior = dense_posterior(columns, variances, trait[:150])
    assert_normal(found, "prediction", "trait", columns[150:], posterior, 64, NOISE)


@pytest.mark.parametrize("cuts", [[0.8], [0.0, 1.2]])
def test_class_probabilities_match_quadrature(cuts):
    rng = np.random.default_rng(2)
    copies = rng.binomial(2, 0.35, (40, 1))
    classes = np.searchsorted(cuts, copies[:, 0] + rng.normal(size=40))
    cohort = bl.Cohort.from_arrays(copies, classes, ordinal=len(cuts) > 1)
    result = bl.fit(one_locus_model(cohort, ["A"]), **QUICK | {"draws": 512})
    found = bl.predict(result, np.array([[0], [1], [2]])).predictions

    gaps = [np.linspace(0.02, 3, 50)] * (len(cuts) - 1)
    intercept, effect, *gap = np.meshgrid(*[np.linspace(-2.5, 2.5, 50)] * 2, *gaps)
    means = intercept + np.multiply.outer([0, 1, 2], effect)
    chances = np.diff([ndtr(cut - means) for cut in (0, *gap)], axis=0, prepend=0, append=1)
    weights = np.exp(-((effect / SCALE) ** 2) / 2) * chances[classes, copies[:, 0]].prod(axis=0)
    weights, chances = weights.ravel() / weights.sum(), chances.reshape(len(cuts) + 1, 3, -1)
    expected = chances @ weights
    errors = np.sqrt((chances**2 @ weights - expected**2) / 256)  # 512 draws, a little correlated
    columns = [f"probability_{name}" for name in ("012" if cuts[1:] else ("control", "case"))]
    assert (np.abs(found[columns].to_numpy().T - expected) < Z * errors).all()
    levels = np.tensordot(np.arange(len(cuts) + 1), chances, 1)
    assert found["prediction"].to_numpy() == pytest.approx(
        found[columns].to_numpy() @ range(len(cuts) + 1)
    )
    lower, upper = found["prediction_lower", "prediction_upper"].to_numpy().T[:, :, None]
    assert ((lower < levels) & (levels < upper)) @ weights == pytest.approx(0.95, abs=0.04)


def test_intervals_cover_the_truth_when_calls_and_covariates_are_missing():
    """Half of the new samples lack a third of their calls, and their covariate."""
    rng = np.random.default_rng(3)
    copies, age = rng.binomial(2, 0.3, (4600, 60)), rng.normal(size=4600)
    genetic = copies[:, :40] @ rng.normal(0, 0.25, 40) + 0.6 * (copies[:, 0] == 1)
    trait = genetic + age + rng.normal(size=4600)
    cohort = bl.Cohort.from_arrays(copies[:600], trait[:600], age[:600])
    result = bl.fit(cohort, expected_loci=30, heritability=0.5, structure="none", **QUICK)
    copies[2600:][rng.random((2000, 60)) < 1 / 3], age[2600:] = -1, np.nan
    found = bl.predict(result, copies[600:], covar=age[600:]).predictions

    def covered(prefix, truth):
        lower, upper = found[f"{prefix}_lower", f"{prefix}_upper"].to_numpy().T
        return ((lower < truth) & (truth < upper)).reshape(2, -1).mean(axis=1)

    # One fit's samples share its errors: in the noise's variance, and in some 40 effects.
    assert covered("trait", trait[600:]) == pytest.approx(0.95, abs=0.025)
    whole, gapped = covered("genetic", genetic[600:] - genetic[:600].mean())
    assert 0.87 < whole < 0.995
    assert gapped == pytest.approx(0.95, abs=0.03)
    assert found["missing_share"][2000:].mean() == pytest.approx(1 / 3, abs=0.02)


def test_a_given_kinship_and_an_offset_are_refused():
    rng = np.random.default_rng(4)
    copies, family = families(rng, 10, 6, 20)
    cohort = bl.Cohort.from_arrays(copies, rng.normal(size=60))
    related = bl.with_structure(cohort, kinship=np.equal.outer(family, family) + np.eye(60))
    models = {
        "kinship was given": one_locus_model(related, polygenic_variance=POLYGENIC),
        "offset": one_locus_model(cohort, offset=rng.normal(size=60)),
    }
    for reason, model in models.items():
        result = bl.fit(
            model, structure="none" if reason == "offset" else "auto", **QUICK | {"draws": 8}
        )
        with pytest.raises(bl.InputError, match=reason):
            bl.predict(result, copies)
