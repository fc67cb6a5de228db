"""The step method inside PyMC."""

import pickle

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import (
    RESIDUAL,
    Posterior,
    Z,
    calls_of,
    draw_mismatches,
    enumerate_posterior,
    sets_prior,
    small_cohort,
    standard_error,
)
from scipy import stats

import bayesloci as bl
from bayesloci.samplers.runner import Runner
from bayesloci.samplers.snp_tuning import SnpTuning
from bayesloci.samplers.target import Target

QUIET = {"progressbar": False, "compute_convergence_checks": False, "quiet": True}


@pytest.fixture(scope="module")
def learned_scale():
    cohort = small_cohort(5, variants=4, covariates=1, missing=[(2, 1)], effect=0.8)
    with pm.Model() as model:
        loci = bl.Loci("loci", cohort, size=pm.Binomial.dist(4, 0.4), min_genotype_count=0)
        scale = pm.LogNormal("scale", -1, 0.8)
        bl.Trait("y", loci, effect_scale=scale, residual_variance=RESIDUAL)
    return cohort, loci.space, model


def test_bare_sample_runs_the_step_beside_nuts_and_is_exact(learned_scale):
    cohort, space, model = learned_scale
    with model:
        sampled = pm.sample(3000, tune=300, chains=1, random_seed=1, **QUIET)
        result = bl.summarize(sampled)
    assert {"add_acceptance", "tree_depth"} <= set(result["sample_stats"])

    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    scales, prior = (
        np.exp(-1 + 0.8 * nodes),
        sets_prior(cohort, stats.binom(4, 0.4).pmf, space.types),
    )
    parts = [enumerate_posterior(cohort, space.types, prior, lambda *_, s=s: s**2) for s in scales]
    exact = Posterior.mixture(parts, weights)
    assert not draw_mismatches(space, sampled["posterior"]["loci_state"][0].to_numpy(), exact)
    drawn = result["posterior"]["scale"].to_numpy()
    expected = exact.probability @ np.repeat(scales, len(parts[0].models))
    assert drawn.mean() == pytest.approx(expected, abs=Z * standard_error(drawn))
    variants = bl.table(result, "variants")
    pips = [exact.mean(lambda loci, v=variant: v in dict(loci)) for variant in range(4)]
    assert (abs(variants["pip"] - np.array(pips)) < Z * variants["pip_error"]).all()


@pytest.mark.slow
def test_a_seed_repeats_a_run_in_this_process_or_a_new_one(learned_scale):
    def run(seed, **where):
        sampled = pm.sample(
            20, tune=20, chains=2, random_seed=seed, model=learned_scale[2], **where, **QUIET
        )
        return sampled["posterior"].to_dataset()

    here = run(3, cores=1)
    # PyTensor may compile the gradient again in a new process, which changes its rounding.
    xr.testing.assert_allclose(here, run(3, cores=2, mp_ctx="spawn"), rtol=1e-8)
    assert here.equals(run(3, cores=1))
    assert not here.equals(run(4, cores=1))


def test_a_mapped_file_reaches_other_processes_as_its_path(tmp_path):
    bl.simulate(2000, 1000, prefix=tmp_path / "cohort")
    cohort = bl.read_plink(tmp_path / "cohort")
    target = Target(bl.peltola(cohort))
    arrived = Target.__new__(Target)
    arrived.__setstate__(state := target.__getstate__())
    sent = pickle.dumps((state["design"], state["space"]))
    assert len(sent) < (tmp_path / "cohort.bed").stat().st_size
    assert np.array_equal(arrived.design.calls.packed, cohort.genotypes.calls.packed)


def test_chains_start_apart_and_proposals_freeze():
    model = bl.peltola(bl.simulate(200, 3000, loci=0, heritability=0, seed=1).cohort)
    target, starts = Target(model), []
    for chain in range(4):
        runner = Runner(model, target, 0, chain, tune=30)
        step = runner.step.methods[0]
        step._disperse(*(start := target.draw_of(target.initial_point)))
        starts.append(frozenset(start[1][:, 0]))
    assert len(set(starts)) == 4

    def tables():
        return np.r_[step.proposals.entry.cumulative, step.proposals.exit, step.proposals.steps]

    untuned = tables()
    runner.advance(30, 1, lambda: False)
    runner.step.stop_tuning()
    tuned = tables()
    runner.advance(30, 1, lambda: False)
    assert not np.array_equal(untuned, tuned)
    assert np.array_equal(tuned, tables())


@pytest.fixture(scope="module")
def busy_step():
    """Without windows, which leave the whole chain's factor to be made afresh."""
    cohort = bl.simulate(
        150, 120, loci=12, types=["A", "R"], missing=0.03, covariates=2, seed=3
    ).cohort
    with pm.Model(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(SnpTuning, "_sweeps", lambda *_: 0)
        loci = bl.Loci("loci", cohort, types=["A", "R", "AH"], size=pm.Poisson.dist(25))
        bl.Trait("y", loci, effect_scale=[0.3, 0.2, 0.5])
        yield bl.LociStep([loci.state])


@settings(max_examples=20, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**31), draws=st.integers(1, 20))
def test_the_updated_factor_equals_a_fresh_one(busy_step, seed, draws):
    busy_step.setup_chain(np.random.default_rng(seed), draws, 0)
    point, space = busy_step.target.initial_point, busy_step.target.space
    for _ in range(draws):
        point, _ = busy_step.step(point)
    factor, included, cohort = (
        busy_step._workspace[0].factor,
        busy_step._workspace[0].included,
        space.cohort,
    )
    count, columns = factor.size[0], []
    entry_of = {entry[0]: entry for entry in point["loci_state"]}
    for slot, coding in zip(factor.terms.slot[:count], factor.terms.coding, strict=False):
        copies = calls_of(cohort)[:, included.variant[slot]]
        copies[copies < 0] = space.latent_calls(entry_of[space.layout.rows[included.variant[slot]]])
        columns.append(np.r_[0, coding][copies])
    matrix, trait = cohort.residualise(np.transpose(columns)), cohort.residualise(cohort.trait)
    inverse = np.linalg.inv(np.eye(count) + matrix.T @ matrix)
    means = inverse @ matrix.T @ trait
    fresh = np.block([[trait @ (trait - matrix @ means), means], [means[:, None], -inverse]])
    assert factor.drift[0] > 0
    assert np.allclose(
        np.tril(factor.swept[: count + 1, : count + 1]), np.tril(fresh), rtol=1e-9, atol=1e-11
    )


def test_running_out_of_slots_is_an_error_and_not_an_answer():
    cohort = bl.simulate(400, 100, loci=8, heritability=0.8, seed=1).cohort
    with pytest.raises(bl.InputError, match="more `slots`"):
        pm.sample(20, tune=20, chains=1, model=bl.peltola(cohort, slots=3), **QUIET)


def test_shifts_reach_a_locus_s_neighbours_however_many_variants_there_are():
    rng = np.random.default_rng(2)
    copies = rng.binomial(2, 0.3, (100, 20_000))
    cohort = bl.Cohort.from_arrays(copies, 2 * copies[:, 7000] + rng.normal(size=100))
    model = bl.peltola(cohort, expected_loci=1)
    runner = Runner(model, Target(model), 1, 0, tune=32)
    runner.advance(32, 1, lambda: False)
    masses = np.diff(runner.step.methods[0].proposals.presence.cumulative)
    assert masses.argmax() == 7000 and masses[6840:7161].min() > 2e-4 * masses[7000]
