"""Every kind of prior against enumeration, with quadrature over its hyperparameter."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
import pymc as pm
import pytensor.tensor as pt
import pytest
from oracle import (
    RESIDUAL,
    Posterior,
    Z,
    arrangements,
    assert_exact,
    calls_of,
    draw_mismatches,
    enumerate_posterior,
    sets_prior,
    small_cohort,
    standard_error,
    use_only_windows,
)
from scipy import stats

import bayesloci as bl
from bayesloci.analysis.model_prior import region_priors
from bayesloci.analysis.regions import Regions
from bayesloci.samplers.target import Target

TYPES, SCALES = ("A", "AH"), np.array([0.5, 0.8])
COHORT = small_cohort(7, variants=4, covariates=1)
MARK, CLASSES = np.array([-1.0, 1.0, 0.2, -0.5]), np.array([1, 0, 1, 2])
EXPOSURE = calls_of(COHORT)[:, 1] + np.random.default_rng(0).normal(0, 0.7, COHORT.sample_count)
SMALL_AND_LARGE = np.array([0.02, 4.0])
PLAIN = "FAST_COMPILE"


def quadrature(law):
    """The trapezoid rule on the normal scale, whose error falls exponentially with its step."""
    normal = np.arange(-5.25, 5.3, 0.75)
    weights = stats.norm.pdf(normal)
    return list(zip(law.ppf(stats.norm.cdf(normal)), weights / weights.sum(), strict=True))


@dataclass(frozen=True)
class Law:
    """One distribution, for PyMC and for SciPy."""

    declare: Callable
    scipy: object


NORMAL = Law(lambda name: pm.Normal(name, 0, 1), stats.norm())
BETA = Law(lambda name: pm.Beta(name, 2, 3), stats.beta(2, 3))
GAMMA = Law(lambda name: pm.Gamma(name, 6, 5), stats.gamma(6, scale=1 / 5))
FIRM = Law(lambda name: pm.Gamma(name, 40, 75), stats.gamma(40, scale=1 / 75))


@dataclass(frozen=True)
class Case:
    """`arguments` gives those of `Loci` and `Trait`, from theta as a number or as a variable.

    `rate` stands for a binomial size. `own` gives a locus's own variance: the PyMC distribution,
    and its values with their probabilities.
    """

    arguments: Callable = lambda theta: {}
    law: Law | None = None
    own: tuple[Callable, Callable] | None = None
    draws: int = 4000

    @property
    def cohort(self):
        return small_cohort(7, variants=2, effect=0.8) if self.own else COHORT

    def model(self):
        with pm.Model() as model:
            theta = self.law.declare("theta") if self.law else None
            given = {"effect_scale": SCALES, "residual_variance": RESIDUAL} | self.arguments(theta)
            size = pm.Binomial.dist(self.cohort.variant_count, given.pop("rate", 0.4))
            names = {"log_weight", "type_weights", "type_probabilities"} & set(given)
            loci = bl.Loci(
                "loci",
                self.cohort,
                size=size,
                locus_variance=self.own[0](theta) if self.own else None,
                min_genotype_count=0,
                **{name: given.pop(name) for name in names},
            )
            bl.Trait("y", loci, **given)
        return model

    def prior(self, theta):
        given = self.arguments(theta)
        sizes = stats.binom(self.cohort.variant_count, given.get("rate", 0.4)).pmf(range(5))
        weight = np.exp(given["log_weight"]) if "log_weight" in given else None
        shares = given.get("type_weights"), given.get("type_probabilities")
        return sets_prior(self.cohort, sizes.item, TYPES, *shares, weight)

    def posterior(self, theta, own):
        given, cohort = self.arguments(theta), self.cohort

        def variance(loci, at, kind):
            variant, shares = loci[at][0], given.get("variance_share")
            scale = given.get("effect_scale", SCALES)["AH".index(kind)]
            scale *= given.get("variant_scale", np.ones(4))[variant]
            total = 1 if shares is None else sum(shares[other] for other, _ in loci)
            return max(scale, 1e-12) ** 2 * own[variant] / total  # The oracle inverts it.

        cohort = replace(cohort, trait=cohort.trait - given.get("offset", 0))
        residual = given.get("residual_variance", RESIDUAL)
        return enumerate_posterior(cohort, TYPES, self.prior(theta), variance, residual)

    def nodes(self):
        return quadrature(self.law.scipy) if self.law else [(0.0, 1.0)]


FIXED = {
    "type_probabilities": [0.85, 0.15],
    "log_weight": 1.5 * MARK,
    "variant_scale": np.exp(2 * MARK),
    "variance_share": np.exp(-3 * MARK),
    "residual_variance": 0.5,
    "offset": 0.6 * EXPOSURE,
}
CASES = {
    "all fixed": Case(lambda _: FIXED),
    "an excluded variant": Case(lambda _: {"log_weight": np.array([0, -np.inf, 1, 0])}),
    "size": Case(lambda theta: {"rate": theta}, BETA),
    "type_weights": Case(
        lambda theta: {"type_weights": [theta**-3, theta**3]}, GAMMA, draws=12_000
    ),
    "type_probabilities": Case(lambda theta: {"type_probabilities": [1 - theta, theta]}, BETA),
    "log_weight": Case(lambda theta: {"log_weight": 2 * theta * MARK}, NORMAL),
    "log_weight by class": Case(lambda theta: {"log_weight": (theta * MARK)[CLASSES]}, NORMAL),
    "effect_scale": Case(lambda theta: {"effect_scale": theta**2 * SCALES / 3}, GAMMA),
    "a scale of zero": Case(lambda theta: {"effect_scale": theta**2 * SCALES * [1, 0] / 3}, GAMMA),
    "variant_scale": Case(lambda theta: {"variant_scale": np.e ** (theta * MARK) / 3}, NORMAL),
    "variance_share": Case(lambda theta: {"variance_share": np.e ** (theta * MARK)}, NORMAL),
    "residual_variance": Case(lambda theta: {"residual_variance": theta}, FIRM),
    "offset": Case(lambda theta: {"offset": (0.5 + theta / 5) * EXPOSURE}, NORMAL, draws=2000),
    "fixed locus_variance": Case(
        own=(lambda _: pm.Exponential.dist(4.0), lambda _: quadrature(stats.expon(scale=0.25)))
    ),
    "locus_variance": Case(
        law=BETA,
        own=(
            lambda theta: pm.Mixture.dist([1 - theta, theta], pm.DiracDelta.dist(SMALL_AND_LARGE)),
            lambda theta: list(zip(SMALL_AND_LARGE, (1 - theta, theta), strict=True)),
        ),
        draws=2000,
    ),
}
WITHOUT, WITHOUT_OWN = Case(), Case(own=(None, lambda _: [(1.0, 1.0)]))


@cache
def exact_posterior(case):
    """The posterior of the loci, and theta's mean and mean square."""
    parts, weights, thetas = [], [], []
    for theta, weight in case.nodes():
        own = case.own[1](theta) if case.own else [(1.0, 1.0)]
        for choice in itertools.product(own, repeat=case.cohort.variant_count):
            variances, chances = np.transpose(choice)
            parts.append(case.posterior(theta, variances))
            weights.append(weight * chances.prod())
            thetas += [theta] * len(parts[-1].models)
    exact = Posterior.mixture(parts, weights)
    return exact, exact.probability @ np.power.outer(thetas, (1, 2))


BY_WINDOWS = ["size", "log_weight", "effect_scale", "variant_scale", "residual_variance"]
BY_WINDOWS += ["a scale of zero", "offset", "fixed locus_variance"]


@pytest.mark.parametrize(
    "name, by_windows", [*((name, False) for name in CASES), *((name, True) for name in BY_WINDOWS)]
)
def test_the_posterior_matches_enumeration(name, by_windows, monkeypatch):
    if by_windows:
        use_only_windows(monkeypatch)
    case = CASES[name]
    model, (exact, moments) = case.model(), exact_posterior(case)
    target, draws = assert_exact(model, exact, draws=case.draws)
    if case.law:
        theta, transform = draws.hyperparameters[:, 0], model.rvs_to_transforms[model["theta"]]
        theta = transform.backward(pt.constant(theta)).eval(mode=PLAIN) if transform else theta
        for values, expected in zip((theta, theta**2), moments, strict=True):
            assert values.mean() == pytest.approx(expected, abs=Z * standard_error(values))
    # Without the prior under test the answer differs, so ignoring it could not have passed.
    without = WITHOUT_OWN if case.own else WITHOUT
    assert draw_mismatches(target.space, draws.states, exact_posterior(without)[0])


@pytest.mark.parametrize("name", CASES)
def test_logp_is_the_joint_density(name):
    case, theta, own = CASES[name], 0.7, np.ones(4)
    model, log_density = case.model(), case.law.scipy.logpdf(theta) if case.law else 0.0
    space, point = model["loci_state"].owner.op.space, {}
    if case.law:
        transform = model.rvs_to_transforms[model["theta"]]
        value = (
            transform.forward(pt.constant(np.array(theta))).eval(mode=PLAIN) if transform else theta
        )
        point[model.rvs_to_values[model["theta"]].name] = value
    if case.own:
        own = SMALL_AND_LARGE
        log_own = np.log([1 - theta, theta]) if case.law else stats.expon(scale=0.25).logpdf(own)
    logp, exact = model.compile_logp(jacobian=False, mode=PLAIN), case.posterior(theta, own)
    for loci, log_joint in list(zip(exact.models, exact.log_joint, strict=True))[::4]:
        variants = np.array([variant for variant, _ in loci], int)
        point["loci_state"] = space.state_of(variants, [TYPES.index(name) for _, name in loci])
        expected = log_density + log_joint - np.log(arrangements(space.slots, len(loci)))
        if case.own:
            point["loci_variance"] = np.r_[own[variants], np.ones(space.slots - len(loci))]
            expected += log_own[variants].sum()
        assert logp(point) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("case", "draws"),
    [
        (CASES["all fixed"], np.inf),
        (CASES["size"], 4000),
        (CASES["log_weight"], 400),
        (Case(lambda theta: {"rate": theta, "log_weight": 20 * (theta - 0.4) * MARK}, BETA), 400),
    ],
)
def test_the_regions_prior_probabilities_come_from_the_model(case, draws):
    regions = Regions(pl.Series(["one", "apart"]), np.array([0, 1, 3]), np.array([1, 0, 3]), 4)
    model = case.model()
    found = region_priors(model, Target(model), regions, seed=0)
    sets = [
        tuple((variant, name) for variant, name in enumerate(choice) if name)
        for choice in itertools.product((None, *TYPES), repeat=4)
    ]
    thetas, weights = np.transpose(case.nodes())
    chances = np.array([list(map(case.prior(theta), sets)) for theta in thetas])
    members = np.split(regions.members, regions.offsets[1:-1])
    for region, probability in zip(members, found, strict=True):
        expected = weights @ chances @ [bool(set(region) & set(dict(loci))) for loci in sets]
        error = np.sqrt(expected * (1 - expected) / draws)
        assert probability == pytest.approx(expected, abs=Z * error + 1e-9)


def declare(loci=lambda: {}, trait=lambda loci: {}, extra=lambda loci: None):
    with pm.Model() as model:
        declared = bl.Loci("loci", COHORT, **loci())
        bl.Trait("y", declared, **{"effect_scale": 0.5} | trait(declared))
        extra(declared)
    return model


def count(loci):
    return (loci.rows >= 0).sum()


def foreign_loci():
    with pm.Model():
        loci = bl.Loci("loci", COHORT)
    with pm.Model() as model:
        bl.Loci("loci", COHORT)
        bl.Trait("y", loci, effect_scale=0.5)
    return model


DEPENDS, UNDECLARED = "depends on which loci are included", "depends on a random variable"
REFUSED = [
    (f"`penalty` {DEPENDS}", {"extra": lambda loci: pm.Potential("penalty", -count(loci))}),
    (f"`seen` {DEPENDS}", {"extra": lambda loci: pm.Normal("seen", count(loci), observed=1)}),
    (f"`effect_scale` {DEPENDS}", {"trait": lambda loci: {"effect_scale": 1 / (1 + count(loci))}}),
    (
        f"`scale` {DEPENDS}",
        {"trait": lambda loci: {"effect_scale": pm.Exponential("scale", 1 + count(loci))}},
    ),
    (
        f"`offset` {DEPENDS}",
        {
            "loci": lambda: {"locus_variance": pm.Exponential.dist(1)},
            "trait": lambda loci: {"offset": loci.variances.sum() * EXPOSURE},
        },
    ),
    (
        f"`residual_variance` {UNDECLARED}",
        {"trait": lambda _: {"residual_variance": pm.InverseGamma.dist(2, 1)}},
    ),
    (f"`size` {UNDECLARED}", {"loci": lambda: {"size": pm.Poisson.dist(pm.Gamma.dist(2, 1))}}),
    (f"`log_weight` {UNDECLARED}", {"loci": lambda: {"log_weight": pm.Normal.dist(shape=4)}}),
    (
        f"`locus_variance` {UNDECLARED}",
        {"loci": lambda: {"locus_variance": pm.Exponential.dist(pm.Gamma.dist(2, 1))}},
    ),
    ("unbroken range", {"loci": lambda: {"size": pm.Categorical.dist([0.5, 0, 0.5])}}),
    ("at least 5 loci", {"loci": lambda: {"size": pm.DiscreteUniform.dist(5, 9)}}),
    (
        "at least 3 loci",
        {
            "loci": lambda: {
                "size": pm.DiscreteUniform.dist(3, 4),
                "log_weight": [0, 0, -np.inf, -np.inf],
            }
        },
    ),
    ("discrete distribution", {"loci": lambda: {"size": pm.Gamma.dist(2, 1)}}),
    ("made with `.dist", {"loci": lambda: {"size": pm.Poisson("size", 2)}}),
    ("`type_probabilities` must be positive", {"loci": lambda: {"type_probabilities": [0, 0]}}),
    ("weight` has a value that is missing", {"loci": lambda: {"log_weight": [0, np.nan, 0, 0]}}),
    ("each of the 4 variants", {"trait": lambda _: {"variant_scale": np.ones(5)}}),
    (
        "of fixed numbers",
        {
            "trait": lambda _: {
                "residual_variance": bl.ScaledInverseChiSquare(1, pm.Exponential("s0", 1))
            }
        },
    ),
    ("it has 1 and 2", {"extra": lambda loci: bl.Trait("again", loci, effect_scale=0.5)}),
]


@pytest.mark.parametrize(("reason", "parts"), REFUSED, ids=[reason for reason, _ in REFUSED])
def test_a_model_that_cannot_be_sampled_exactly_is_refused(reason, parts):
    with pytest.raises(bl.InputError, match=reason):
        bl.fit(declare(**parts), progress=False)


def test_loci_from_another_model_are_refused():
    with pytest.raises(bl.InputError, match="of another model"):
        bl.fit(foreign_loci(), progress=False)


def test_a_negative_locus_variance_is_refused():
    with pytest.raises(bl.InputError, match="positive numbers"):
        bl.fit(declare(lambda: {"locus_variance": pm.Normal.dist(1, 1)}), progress=False)


@pytest.mark.parametrize(
    "size",
    [
        lambda: pm.Truncated.dist(pm.Poisson.dist(pm.Gamma("mean", 2, 1)), upper=4),
        lambda: pm.ZeroInflatedBinomial.dist(pm.Beta("some", 1, 1), 4, 0.5),
    ],
)
def test_distributions_built_from_others_are_accepted(size):
    model = declare(lambda: {"size": size()})
    assert "log_size" in Target(model).varying
    assert bl.prior_implications(model, 50)["model_size"].max() <= 4
