"""Geweke's test: alternating the step with fresh traits must keep the joint distribution."""

import numpy as np
import pymc as pm
import pytest
from oracle import RESIDUAL, Z, calls_of, small_cohort, standard_error, use_only_windows

import bayesloci as bl

TYPES, SIZES = ("A", "AH"), np.array([0.15, 0.35, 0.3, 0.15, 0.05])
SHAPE, SCALE = 4.0, 2.0
HOLES = [(sample, variant) for variant in range(4) for sample in range(variant, variant + 4)]
COHORT = small_cohort(3, variants=4, samples=14, covariates=1, missing=HOLES)
CALLS = calls_of(COHORT)


def from_prior(rng):
    variants = np.sort(rng.choice(4, rng.choice(len(SIZES), p=SIZES), replace=False))
    types = rng.choice(TYPES, len(variants), p=rng.dirichlet([1, 1]))
    copies = CALLS[:, variants]
    for column in copies.T:
        column[column < 0] = rng.choice(column[column >= 0], (column < 0).sum())
    return list(zip(variants, types, strict=True)), copies, SCALE / rng.gamma(SHAPE, size=2)


def draw_trait(loci, copies, variances, rng):
    terms = [(at, kind) for at, (_, name) in enumerate(loci) for kind in name]
    matrix = np.array([copies[:, at] if kind == "A" else copies[:, at] == 1 for at, kind in terms])
    effects = [rng.normal(0, variances["AH".index(kind)] ** 0.5) for _, kind in terms]
    deviation = np.sqrt(RESIDUAL.freedom * RESIDUAL.scale / rng.chisquare(RESIDUAL.freedom))
    return deviation * (np.dot(effects, matrix) + rng.normal(size=len(copies)))


def statistics(loci, copies, variances, trait):
    """Some of them tie the parameters to the trait, so a step that ignored it would fail."""
    left = COHORT.residualise(trait)
    left /= np.linalg.norm(left)
    latent = CALLS[:, [variant for variant, _ in loci]] < 0
    fits = left @ copies
    return {
        "size": len(loci),
        "empty": not loci,
        "AH": sum(name == "AH" for _, name in loci),
        "log variance A": np.log(variances[0]),
        "log variance H": np.log(variances[1]),
        "squared log variance": np.log(variances[0]) ** 2,
        "variance and fit": np.log(variances[0]) * (fits**2).sum(),
        "latent copies": copies[latent].sum(),
        "latent heterozygotes": (copies[latent] == 1).sum(),
        "fit": (fits**2).sum(),
        "fit of latent calls": (left @ (copies * latent)) @ (left @ (copies * ~latent)),
    }


@pytest.mark.parametrize("by_windows", [False, True])
def test_the_step_keeps_the_joint_distribution_of_loci_scales_and_calls(by_windows, monkeypatch):
    if by_windows:
        use_only_windows(monkeypatch)
    with pm.Model():
        declared = bl.Loci("loci", COHORT, size=pm.Categorical.dist(SIZES), min_genotype_count=0)
        variance = pm.InverseGamma("variance", SHAPE, SCALE, shape=2)
        shift = pm.Flat("shift", shape=COHORT.sample_count)  # It stands in for a new trait.
        bl.Trait(
            "y", declared, effect_scale=variance**0.5, residual_variance=RESIDUAL, offset=shift
        )
        step = bl.LociStep([declared.state, variance], rng=5)
    rng, point = np.random.default_rng(11), dict(step.target.initial_point)
    direct, chained, current = [], [], ([], CALLS[:, :0], np.ones(2))
    for _ in range(12_000):
        parameters = from_prior(rng)
        direct.append(statistics(*parameters, draw_trait(*parameters, rng)))
        trait = draw_trait(*current, rng)
        point, _ = step.step(point | {"shift": COHORT.trait - trait})
        entries = [entry for entry in point["loci_state"] if entry[0] >= 0]
        copies = CALLS[:, [entry[0] for entry in entries]]
        for column, entry in zip(copies.T, entries, strict=True):
            column[column < 0] = declared.space.latent_calls(entry)
        loci = [(entry[0], TYPES[entry[1]]) for entry in entries]
        current = loci, copies, np.exp(point["variance_log__"])
        chained.append(statistics(*current, trait))
    for name in direct[0]:
        first, second = ([row[name] for row in rows[100:]] for rows in (direct, chained))
        error = np.hypot(standard_error(first), standard_error(second))
        assert abs(np.mean(first) - np.mean(second)) < Z * error, name
