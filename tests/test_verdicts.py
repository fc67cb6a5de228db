"""Nothing is called converged or a finding without cause, and no fault costs the draws."""

import numpy as np
import polars as pl
import pymc as pm
import pytensor.tensor as pt
import pytest
from oracle import Z, standard_error
from pytensor.raise_op import Assert
from scipy import integrate, stats

import bayesloci as bl
from bayesloci.analysis import assembly
from bayesloci.analysis.convergence import check_convergence
from bayesloci.analysis.regions import Regions
from bayesloci.analysis.size_mass import possible_mass
from bayesloci.cli import main
from bayesloci.closing import closing_lines
from bayesloci.reporting import page_of
from bayesloci.samplers.target import Target

QUIET = {"progress": False, "structure": "none"}


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.4, (120, 8))
    return bl.Cohort.from_arrays(copies, 0.6 * copies[:, 2] + rng.normal(size=120))


def declare(cohort, scale=0.4, **options):
    options = {"types": ["A"], "size": pm.Poisson.dist(1.5)} | options
    bl.Trait("y", bl.Loci("loci", cohort, **options), effect_scale=scale)


@pytest.fixture(scope="module")
def healthy(cohort):
    with pm.Model() as model:
        declare(cohort, pm.HalfNormal("scale", 0.5))
    return bl.fit(model, **QUIET)


def test_a_hyperparameter_that_has_not_converged_fails_the_run(cohort):
    """The trait's part is healthy, and the chains can never agree on `apart`."""
    with pm.Model() as model:
        pm.NormalMixture("apart", [0.5, 0.5], [-0.5, 0.5], 1e-3, shape=3, initval=np.zeros(3))
        declare(cohort)
    found = bl.summary(bl.fit(model, tune=300, draws=1500, **QUIET))
    assert not found["converged"] and found["convergence"]["scalars"]["apart"]["rhat"] > 1.5
    assert all("apart" in problem for problem in found["convergence"]["problems"])


def test_the_worst_element_of_a_variable_decides():
    rng, regions = np.random.default_rng(0), Regions(pl.Series(["r"]), np.r_[0, 1], np.r_[0], 1)
    draws, included = rng.normal(size=(4, 1000, 2, 3)), np.zeros((4, 1000, 1), np.int32)
    indicators = np.dstack([np.ones((4, 1000)), rng.random((4, 1000)) < 0.99])
    assert check_convergence({"z": draws, "open": indicators}, included, regions).converged
    draws[0, :, 1, 2] += 1
    assert "disagree on z" in check_convergence({"z": draws}, included, regions).problems[0]


def test_the_cut_points_of_an_ordinal_trait_are_judged(cohort):
    levels = np.digitize(cohort.trait, [0, 1])
    ordinal = bl.Cohort.from_arrays(cohort.genotypes.copies(np.arange(8)), levels, ordinal=True)
    result = bl.fit(ordinal, tune=50, draws=100, **QUIET)
    of_cuts = bl.diagnose(result).scalars.filter(pl.col("quantity").str.starts_with("cut_points"))
    judged = bl.summary(result)["convergence"]["scalars"]["cut_points"]
    assert len(of_cuts) == 2 and judged["ess_bulk"] == pytest.approx(of_cuts["ess_bulk"].min())


def test_divergences_fail_the_run_and_end_it(cohort):
    with pm.Model() as model:
        walled = pm.Normal("walled", shape=13)
        pm.Potential("wall", -1e8 * (pt.maximum(walled, 0) ** 2).sum() * (walled[0] > 0))
        declare(cohort)
    result = bl.fit(model, tune=20, **QUIET)
    found, count = bl.summary(result), int(result["sample_stats"]["diverging"].sum())
    assert count and f"diverged in {count:,} draws" in bl.diagnose(result).problems[0]
    assert not found["converged"] and not found["settings"]["timed_out"]
    assert found["convergence"]["draws"] == 500


def test_divergences_of_pymcs_own_sampling_count(healthy):
    model, sampled = healthy.encoding["model"].model, bl.model_draws(healthy)
    states = sampled["posterior"].to_dataset()
    spare = model["loci_state"].owner.op.space.slots - states.sizes["slot"]
    sampled["posterior"] = states.pad(slot=(0, spare), constant_values=-1)
    assert bl.summary(bl.summarize(sampled, model))["converged"]
    sampled["sample_stats"] = (states["scale"] == states["scale"].max()).to_dataset(
        name="diverging"
    )
    assert "diverged" in bl.diagnose(bl.summarize(sampled, model)).problems[0]


@pytest.mark.parametrize("cut", [{"draw": slice(0, 19)}, {"chain": [0, 1]}])
def test_a_cut_result_loses_the_verdict(healthy, cut, tmp_path):
    part = (
        healthy.sel(cut) if "draw" in cut else healthy.map_over_datasets(lambda g: chains(g, cut))
    )
    part.attrs = dict(healthy.attrs)
    bl.save(part, tmp_path)
    for each in (part, bl.load(tmp_path)):
        assert not bl.summary(each)["converged"] and "cut from" in bl.diagnose(each).problems[0]
        assert not bl.table(each, "regions")["converged"].any()
    assert page_of(part).verdict.tone == "bad"
    assert bl.summary(healthy)["converged"] and bl.table(healthy, "regions")["converged"].all()


def chains(group, cut):
    return group.sel(cut) if group.sizes.get("chain", 0) > 1 else group


def test_regions_that_only_the_prior_favours_are_no_findings():
    simulation = bl.simulate(300, 1500, loci=4, covariates=1, seed=5)
    result = bl.fit(simulation.cohort, draws=500, expected_loci=60, loci_variance=60, **QUIET)
    regions = bl.table(result, "regions")
    probable = regions.filter(pl.col("probability") >= 0.5)
    found = probable.filter(pl.col("log10_bf") >= np.log10(3))
    assert 0 < len(found) < len(probable) - 3
    (table,) = page_of(result).sections[0].parts
    assert {row["lead_variant"] for row in table.rows} == set(found["lead_variant"])
    assert set(regions.filter("declared")["name"]) <= set(found["name"])
    assert sum("lead" in line for line in closing_lines(result)) == len(found)


def test_a_probable_region_without_evidence_hides_no_other():
    found = bl.declare_regions([0.97, 0.9, 0.93, 0.01], prior=[0.98, 0.01, 0.9, 0.01])
    assert found.declared.tolist() == [False, True, False, False]
    assert found.pfnr == pytest.approx((0.97 + 0.93 + 0.01) / 3)


def test_a_cross_declares_nothing_that_its_prior_alone_supplies():
    cross = bl.simulate_cross("bc", 40, [], markers={"1": range(0, 21, 10)}, seed=1).cross
    result = bl.fit(cross, expected_loci=8, heritability=0.01, tune=100, draws=500, progress=False)
    assert bl.table(result, "profile")["peak_probability_main"].max() > 0.8
    assert bl.table(result, "qtl").is_empty()


def test_a_size_prior_is_as_good_as_its_truncated_self(cohort):
    results = {}
    for name in ("whole", "truncated"):
        with pm.Model() as model:
            size = pm.NegativeBinomial.dist(mu=30, alpha=1)
            declare(cohort, size=size if name == "whole" else pm.Truncated.dist(size, upper=8))
        results[name] = bl.fit(model, tune=50, draws=200, **QUIET)
    assert bl.compare_priors(results).bayes_factors["log10_bf"][0] == pytest.approx(0, abs=1e-6)


def mass_of(model):
    return possible_mass(model, Target(model), np.random.default_rng(0))


def test_the_mass_of_possible_sizes_has_its_closed_forms(cohort):
    with pm.Model() as excluding:
        declare(cohort, size=pm.Poisson.dist(4), log_weight=np.r_[np.zeros(3), [-np.inf] * 5])
    assert mass_of(excluding) == pytest.approx((np.log10(stats.poisson(4).cdf(3)), 0))

    with pm.Model() as learned:  # A gamma mixture of Poissons is negative binomial.
        declare(cohort, size=pm.Poisson.dist(pm.Gamma("mean", 2, 0.1)))
    mass, exact = mass_of(learned), np.log10(stats.nbinom(2, 0.1 / 1.1).cdf(8))
    assert mass.log10 == pytest.approx(exact, abs=Z * mass.error) and mass.error < 0.02

    cross = bl.simulate_cross("bc", 30, [], markers={"1": range(0, 80, 10)}).cross
    with pm.Model() as crossed:
        qtl = bl.QTL("loci", cross, main=pm.NegativeBinomial.dist(mu=60, alpha=1))
        bl.Trait("y", qtl, effect_scale=0.3)
    exact = np.log10(stats.nbinom(1, 1 / 61).cdf(cross.locus_count))
    assert mass_of(crossed).log10 == pytest.approx(exact) and exact < -0.1


@pytest.mark.parametrize("indexed", [True, False])
def test_genes_may_be_shut_by_a_bernoulli(cohort, indexed):
    """The prior can shut both, and then no variant has a weight."""
    gene = np.arange(8) // 4
    with pm.Model() as model:
        is_open = pm.Bernoulli("open", 0.5, shape=2, initval=[1, 1])
        shut = pt.where(is_open, 0.0, -np.inf)
        declare(cohort, log_weight=shut[gene] if indexed else shut[gene] + 0.0 * gene)
    result = bl.fit(model, tune=100, draws=300, **QUIET)
    loci, shut = result["posterior"]["loci"], result["posterior"]["open"][..., 1] == 0
    assert shut.any() and not ((loci >= 4).any("slot") & shut).any()

    # Each region is one variant, so their prior probabilities sum to the expected size.
    sizes, regions, offered = stats.poisson(1.5), bl.table(result, "regions"), (0, 4, 4, 8)
    mass = sizes.cdf(offered)
    moment = np.array([sizes.expect(ub=count) for count in offered])
    exact = moment.sum() / mass.sum()
    error = (moment - exact * mass).std() / mass.mean() / 400**0.5
    assert len(regions) == 8 and abs((moment / mass).mean() - exact) > Z * error
    assert regions["prior_probability"].sum() == pytest.approx(exact, abs=Z * error)


@pytest.mark.summary_fails
@pytest.mark.parametrize(
    "part", ["cohort_answers", "with_log_densities", "prior_group", "predictor_group"]
)
def test_no_failure_of_a_summary_loses_the_draws(healthy, part, monkeypatch, tmp_path):
    def fail(*_):
        raise ZeroDivisionError("sample7")

    monkeypatch.setattr(assembly, part, fail)
    bl.save(bl.fit(healthy.encoding["model"].model, **QUIET), tmp_path)
    result = bl.load(tmp_path)
    assert result["posterior"].equals(healthy["posterior"])
    (failure,) = bl.summary(result)["failures"]
    assert "ZeroDivisionError" in failure and "sample7" not in failure
    if part == "cohort_answers":
        with pytest.raises(bl.InputError, match="The tables could not be made"):
            bl.table(result, "regions")
    else:
        assert failure in page_of(result).verdict.lines


def test_a_cross_whose_prior_cannot_be_drawn_is_refused_before_sampling(monkeypatch):
    cross = bl.simulate_cross("bc", 30, [], markers={"1": range(0, 21, 10)}).cross
    with pm.Model() as model:
        qtl = bl.QTL("loci", cross, main=pm.Poisson.dist(pm.HalfFlat("mean")))
        bl.Trait("y", qtl, effect_scale=0.3)
    monkeypatch.delattr("bayesloci.fitting.Run")
    with pytest.raises(bl.InputError, match="proper distributions"):
        bl.fit(model)


def test_an_error_in_the_graph_rejects_the_move(cohort):
    """With no locus the weights change nothing, so the slope must follow its prior, cut off."""
    with pm.Model() as model:
        slope = pm.Normal("slope", initval=-1.0)
        weights = Assert("too steep")(slope * np.arange(8.0), slope < 0.5)
        declare(cohort, size=pm.Binomial.dist(0, 0.5), log_weight=weights)
        target = Target(model)
        step = bl.LociStep([model["loci_state"], slope], target=target)
    step.setup_chain(np.random.default_rng(0), 100, 0)
    point, slopes = target.initial_point, []
    for draw in range(2100):
        if draw == 100:
            step.stop_tuning()
        point = step.step(point)[0]
        slopes.append(float(point["slope"]))
    mean = integrate.quad(lambda x: x * stats.norm.pdf(x), -np.inf, 0.5)[0] / stats.norm.cdf(0.5)
    assert max(slopes) < 0.5
    assert np.mean(slopes[100:]) == pytest.approx(mean, abs=Z * standard_error(slopes[100:]))
    with pytest.raises(bl.InputError, match="raises an error"):
        step.step(point | {"slope": np.array(50.0)})


def command(tmp_path, *more):
    bl.simulate(100, 30, loci=1, seed=1, prefix=tmp_path / "c")
    with pytest.raises(SystemExit) as stopped:
        main(["fit", "--bfile", f"{tmp_path}/c", "--tune", "20", "--out", f"{tmp_path}/r", *more])
    return stopped.value.code, bl.summary(bl.load(tmp_path / "r"))


@pytest.mark.summary_fails
@pytest.mark.parametrize("part", ["reporting.page_of", "analysis.assembly.cohort_answers"])
def test_the_command_saves_what_it_can_and_fails(part, monkeypatch, tmp_path):
    monkeypatch.setattr(f"bayesloci.{part}", None)
    code, found = command(tmp_path, "--draws", "20")
    assert (code, len(found["failures"])) == (1, 1)
    monkeypatch.undo()
    assert command(tmp_path, "--draws", "20")[0] == 0 and (tmp_path / "r/report.html").exists()


def test_the_command_does_not_pass_a_run_that_diverged(monkeypatch, tmp_path):
    monkeypatch.setattr("bayesloci.analysis.judging._divergences", lambda _: ["NUTS diverged."])
    code, found = command(tmp_path)
    assert (code, found["converged"], found["settings"]["timed_out"]) == (3, False, False)
