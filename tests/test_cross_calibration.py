"""What is declared in simulated crosses. The study `crosses` of verify.py has the long runs."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from filesets import write_rows
from oracle import Z
from scipy import stats
from studies.shriner_calibration import DESIGNS, simulate
from studies.shriner_peaks import by_default, truth
from studies.shriner_scores import scores

import bayesloci as bl
from bayesloci import Effect
from bayesloci.analysis.crosses.states import prior_term_draws, term_draws
from bayesloci.analysis.crosses.tables import cross_tables
from bayesloci.models import cross_draws
from bayesloci.models.cross_space import CrossSpace
from bayesloci.samplers.runner import Runner
from bayesloci.samplers.target import Target

QUICK = {"chains": 2, "tune": 100, "draws": 400, "threads": 1, "progress": False}
CLEAR = [Effect("a", 0.9, ("1", 33)), Effect("a", -0.9, ("3", 70))]


def declared(cross):
    return bl.table(bl.fit(cross, **QUICK | {"draws": 3000}), "qtl")


def scored(design, null, replicates):
    """Crosses with one map and one variance share a prior, so a model is read only once."""
    simulations = [simulate(design, null, seed) for seed in range(replicates)]
    crosses = [
        each.cross.with_trait(each.cross.trait / each.cross.trait.std()) for each in simulations
    ]
    model = bl.shriner(crosses[0], **design.priors())
    target, parts = Target(model, threads=1), []
    prior, first = prior_term_draws(model, target, 0), target.space
    for seed, (cross, simulation) in enumerate(zip(crosses, simulations, strict=True)):
        space = CrossSpace(
            cross, epistasis=False, hierarchy="none", sampled=first.sampled, slots=first.slots
        )
        target.space, target.first_sweep = space, None
        target.design = space.make_design(fixed_response=True, threads=1)
        runner = Runner(model, target, seed, 0, 100)
        runner.advance(100, 1, bool)
        runner.step.stop_tuning()
        draws = term_draws(space, runner.advance(400, 1, bool).draws.states[None])
        frames = by_default(cross_tables(cross, draws, prior).tables) | {"truth": truth(simulation)}
        parts.append(scores({k: v.with_columns(design=0, replicate=0) for k, v in frames.items()}))
    return pl.concat(parts)


def test_a_trait_with_no_qtl_seldom_gets_a_declaration():
    declarations = scored(DESIGNS["sparse backcross"], True, 20)["declared"]
    assert (declarations > 0).sum() <= stats.binom.ppf(0.99, 20, 0.05)


def test_the_estimated_false_discoveries_track_the_realised_ones():
    found = scored(DESIGNS["sparse backcross by Haley-Knott"], False, 30)
    assert found["found"].sum() > found["terms"].sum() / 3
    for peaks in ("declared", "doubtful"):
        count, false = int(found[peaks].sum()), int(found[f"{peaks}_false"].sum())
        estimated = 1 - found[f"{peaks}_probability"].sum() / count
        assert stats.binomtest(false, count, estimated).pvalue > 0.01


def test_two_environments_keep_their_own_effects():
    effects = [Effect("E", 0.8), Effect("E", -0.4, environment=1), Effect("aE", 0.7, ("2", 40))]
    result = bl.fit(bl.simulate_cross("bc", 400, effects, environments=2).cross, **QUICK)
    found = bl.table(result, "environments")
    assert (found["probability"] > 0.99).all()
    np.testing.assert_allclose(found["effect"], [0.8, -0.4], atol=3 / 400**0.5)
    assert bl.table(result, "qtl")["chromosome", "environment"].rows() == [("2", "E1")]
    assert bl.table(result, "thresholds").filter("chosen")["candidate"].to_list() == [True]


def test_two_covariates_are_each_taken_out(tmp_path):
    path, effects = tmp_path / "cross.csv", [Effect("E", 5), Effect("E", -3, environment=1)]
    bl.simulate_cross("bc", 400, effects + CLEAR, environments=2, path=path)
    result = bl.fit(bl.read_cross(path, covariates=["E1", "E2"]), **QUICK)
    assert bl.table(result, "qtl")["chromosome"].to_list() == ["1", "3"]
    assert bl.summary(result)["residual_variance"]["mean"] == pytest.approx(1, abs=3 / 200**0.5)


@pytest.mark.slow
def test_the_same_qtl_are_declared_on_a_finer_grid_and_with_markers_repeated(tmp_path):
    path = tmp_path / "cross.csv"
    plain = declared(bl.simulate_cross("bc", 300, CLEAR, path=path).cross)
    rows = [line.split(",") for line in path.read_text().splitlines()]
    # Ten more copies of half the markers, each a little further on.
    copies = [(at, shift / 100) for at in range(1, 45, 2) for shift in range(10)]
    for number, row in enumerate(rows):
        row += [float(row[at]) + shift if number == 2 else row[at] for at, shift in copies]
    repeated = write_rows(tmp_path / "repeated.csv", rows, ",")
    assert plain["chromosome"].to_list() == ["1", "3"]
    for cross in (bl.read_cross(path, step=0.5), bl.read_cross(repeated)):
        found = declared(cross)
        assert found["chromosome"].equals(plain["chromosome"])
        np.testing.assert_allclose(found["peak_cm"], plain["peak_cm"], atol=3)
        assert (found["probability"] > 0.95).all()


@pytest.mark.parametrize("hierarchy", ["none", "one"])
def test_crowded_prior_draws_have_the_law_of_sparse_ones(monkeypatch, hierarchy):
    """Two ways to draw the sites: by trying until they are distinct, and from a list of all."""
    cross = bl.simulate_cross("bc", 20, [], markers={"1": [0, 2, 9, 30]}, step=0).cross
    space = CrossSpace(cross, epistasis=True, hierarchy=hierarchy, sampled=False, slots=16)
    log_size = np.full((4, space.size_count), -np.inf)
    log_size[:, 2], rng, count = 0, np.random.default_rng(0), 3000
    shares = []
    for tries in (10_000, 0):
        monkeypatch.setattr(cross_draws, "QUICK_TRIES", tries)
        drawn = (cross_draws.draw_terms(space, log_size, rng) for _ in range(count))
        shares.append(Counter(term for terms in drawn for term in terms))
    assert len(shares[0]) == len(shares[1]) == 4 + 6
    for term, visits in shares[0].items():
        error = (2 * visits * (1 - visits / count)) ** 0.5
        assert shares[1][term] == pytest.approx(visits, abs=Z * error)
