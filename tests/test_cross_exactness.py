"""The step method and `model.logp` on small crosses, against enumeration."""

import itertools
from dataclasses import dataclass
from math import prod

import numba
import numpy as np
import pymc as pm
import pytest
from oracle import RESIDUAL, Posterior, Z, arrangements, run_chain, standard_error

import bayesloci as bl
from bayesloci.data.cross_law import ABSENT, draw_genotypes, empty_law_work
from bayesloci.data.cross_products import make_cross_design
from bayesloci.models.exact import log_marginal_likelihood
from bayesloci.models.sites import PAIR
from bayesloci.samplers import cross_tuning
from bayesloci.samplers.cross_moves import MOVES

SCALES = {
    "a": 0.9,
    "d": 0.7,
    "aa": 1.3,
    "ad": 0.8,
    "da": 1.1,
    "dd": 1.5,
    "aE": 0.6,
    "dE": 0.5,
    "E": 0.4,
}
FAMILIES = (("a", "d"), ("aa", "ad", "da", "dd"), ("aE", "dE"), ("E",))
POSITIONS = (0.0, 12.0, 45.0, 53.0)


@dataclass
class Case:
    kind: str = "bc"
    markers: int = 4
    environment: bool = True
    hierarchy: str = "none"
    sizes: tuple = ((3, 3, 2, 1), (2, 2, 1), (2, 1, 1), (1, 1))
    holes: tuple = ()
    genotypes: str = "expected"
    own_variances: tuple = ()  # the range of a uniform prior on each term's

    def write(self, path):
        rng, samples, gametes = np.random.default_rng(3), 40, 2 if self.kind == "f2" else 1
        crossovers = rng.random((self.markers, gametes, samples)) < 0.3
        crossovers[0] = rng.random((gametes, samples)) < 0.5
        self.states = (crossovers.cumsum(axis=0) % 2).sum(axis=1).T
        centred, environment = self.states - gametes / 2, rng.normal(size=samples)
        trait = centred[:, 1] * (
            0.7 + 0.4 * environment + centred[:, min(2, self.markers - 1)]
        ) + rng.normal(size=samples)
        codes = np.array(list("AHB"))[self.states]
        for hole in self.holes:
            codes[hole] = "-"
        rows = [
            ["y", "e", *(f"m{marker}" for marker in range(self.markers))],
            ["", "", *["1"] * self.markers],
            ["", "", *POSITIONS[: self.markers]],
            *([y, e, *row] for y, e, row in zip(trait, environment, codes, strict=True)),
        ]
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        environments = ["e"] * self.environment
        return bl.read_cross(
            path, trait="y", kind=self.kind, environments=environments, step=0, error_rate=1e-12
        )

    def declare(self, cross):
        main, pairs, by_environment, environments = (
            pm.Categorical.dist(np.array(sizes) / sum(sizes)) for sizes in self.sizes
        )
        with pm.Model() as model:
            qtl = bl.QTL(
                "loci",
                cross,
                main=main,
                pairs=pairs,
                by_environment=by_environment,
                environments=environments,
                hierarchy=self.hierarchy,
                genotypes=self.genotypes,
                locus_variance=pm.Uniform.dist(*self.own_variances) if self.own_variances else None,
                slots=14,
            )
            scales = [SCALES[kind] for kind in qtl.space.kinds]
            bl.Trait("y", qtl, effect_scale=scales, residual_variance=RESIDUAL)
        return model, qtl.space

    def site_weights(self, family, length, mains):
        loci, free = range(self.markers), self.hierarchy == "none"
        if family == 0:
            return {(locus, 0): length[locus] for locus in loci}
        if family == 1:
            rule = {
                "none": lambda i, j: length[i] * length[j],
                "one": lambda i, j: (i in mains) * length[j] + (j in mains) * length[i],
                "both": lambda i, j: i in mains and j in mains,
            }[self.hierarchy]
            return {pair: rule(*pair) for pair in itertools.combinations(loci, 2) if rule(*pair)}
        if family == 2 and self.environment:
            return {
                (locus, 0): length[locus] if free else 1 for locus in loci if free or locus in mains
            }
        return {(0, 0): 1} if self.environment else {}

    def family_models(self, family, length, mains=()):
        """Every set of a family's terms (locus, kind, partner), with its prior probability."""
        weights = self.site_weights(family, length, mains)
        kinds = [kind for kind in FAMILIES[family] if self.kind == "f2" or "d" not in kind]
        subsets = [s for size in range(len(kinds)) for s in itertools.combinations(kinds, size + 1)]
        sizes = self.sizes[family][: len(weights) + 1]
        for size, mass in enumerate(np.array(sizes) / sum(sizes)):
            sets = {
                sites: prod(map(weights.get, sites))
                for sites in itertools.combinations(weights, size)
            }
            for (sites, weight), chosen in itertools.product(
                sets.items(), itertools.product(subsets, repeat=size)
            ):
                terms = [
                    (i, kind, j)
                    for (i, j), some in zip(sites, chosen, strict=True)
                    for kind in some
                ]
                if mass:
                    yield terms, mass * weight / sum(sets.values()) / len(subsets) ** size

    def models(self, cross):
        length = cross.loci["length"].to_numpy()
        for mains, mass in self.family_models(0, length):
            others = [
                list(self.family_models(f, length, {term[0] for term in mains})) for f in (1, 2, 3)
            ]
            for parts in itertools.product(*others):
                terms = mains + [term for some, _ in parts for term in some]
                yield tuple(sorted(terms)), mass * prod(chance for _, chance in parts)

    def completions(self):
        """Each filling of a backcross's missing calls, with its probability by Haldane's map."""
        recombination = (1 - np.exp(-2 * np.diff(POSITIONS[: self.markers]) / 100)) / 2
        fillings, weights = [], []
        for values in itertools.product((0, 1), repeat=len(self.holes)):
            fillings.append(states := self.states.copy())
            for hole, value in zip(self.holes, values, strict=True):
                states[hole] = value
            switches = np.diff(states[sorted({sample for sample, _ in self.holes})]) != 0
            weights.append(np.where(switches, recombination, 1 - recombination).prod())
        weights = np.array(weights) / sum(weights)
        if self.genotypes == "expected":
            return [(np.tensordot(weights, fillings, 1), 1.0)]
        return list(zip(fillings, weights, strict=True))

    def log_likelihood(self, cross, terms, states):
        def coding(letter, index):
            if letter == "E":
                return cross.environments[:, 0]
            centre = 1 if self.kind == "f2" else 0.5
            return states[:, index] - centre if letter == "a" else (states[:, index] == 1) - 0.5

        columns = [prod(map(coding, kind, (locus, partner))) for locus, kind, partner in terms]
        matrix = np.reshape(columns, (len(terms), len(states))).T
        variances = np.array([SCALES[kind] ** 2 for _, kind, _ in terms])
        nodes, weights = np.polynomial.legendre.leggauss(6 if self.own_variances else 1)
        own = np.interp(nodes, (-1, 1), self.own_variances or (1, 1))
        return np.logaddexp.reduce(
            [
                np.log(weights[[*at]] / 2).sum()
                + log_marginal_likelihood(cross, matrix, variances * own[[*at]], RESIDUAL)
                for at in itertools.product(range(len(nodes)), repeat=len(terms))
            ]
        )

    def enumerate(self, cross):
        cells = list(itertools.product(self.models(cross), self.completions()))
        log_joint = [
            np.log(mass * chance) + self.log_likelihood(cross, terms, states)
            for (terms, mass), (states, chance) in cells
        ]
        return Posterior([terms for (terms, _), _ in cells], np.array(log_joint), None)


FEW = ((2, 2, 1), (2, 2), (2, 1), (1, 1))
HOLES = ((0, 1), (0, 2), (5, 1), (9, 0))
CASES = {
    "backcross": Case(holes=HOLES),
    "F2": Case("f2", 3, False, sizes=((2, 2, 1), (2, 2), (1,), (1,))),
    "F2 with an environment": Case("f2", 2, sizes=((1, 1, 1), (1, 1), (1, 1, 1), (1, 1))),
    "one main effect": Case(hierarchy="one"),
    "both main effects": Case(hierarchy="both"),
    "sampled genotypes": Case(sizes=FEW, holes=HOLES, genotypes="sampled"),
}


def as_terms(space, state):
    return tuple(
        sorted(
            (locus, space.kinds[kind], partner) for locus, kind, partner, *_ in state if locus >= 0
        )
    )


def mismatches(sampled, exact):
    quantities = {term: lambda terms, t=term: t in terms for term in set().union(*exact.models)}
    quantities |= {size: lambda terms, k=size: len(terms) == k for size in range(8)}
    found = {}
    for name, quantity in quantities.items():
        trace, expected = [quantity(terms) for terms in sampled], exact.mean(quantity)
        if abs(np.mean(trace) - expected) > Z * standard_error(trace, expected):
            found[name] = (np.mean(trace), expected)
    return found


def sample(case, cross, **settings):
    model, space = case.declare(cross)
    return [as_terms(space, state) for state in run_chain(model, **settings)[1].states.tolist()]


@pytest.mark.parametrize("name", CASES)
def test_draws_match_enumeration(name, tmp_path):
    cross = CASES[name].write(tmp_path / "cross.csv")
    assert not mismatches(sample(CASES[name], cross), CASES[name].enumerate(cross))


@pytest.mark.parametrize("name", CASES)
def test_prior_draws_and_logp_match_enumeration(name, tmp_path):
    case = CASES[name]
    cross = case.write(tmp_path / "cross.csv")
    (model, space), masses = case.declare(cross), dict(case.models(cross))
    states = pm.draw(model["loci_state"], 2000, random_seed=1, mode="FAST_COMPILE")
    drawn = [as_terms(space, state) for state in states.tolist()]
    assert not mismatches(drawn, Posterior(list(masses), np.log(list(masses.values())), None))

    logp, completions = model.compile_logp(mode="FAST_COMPILE"), case.completions()
    for state, terms in zip(states[:60], drawn, strict=False):
        ends = {}
        for entry in state[state[:, 0] >= 0] if space.sampled else ():
            ends |= dict(zip(space.loci_of(entry), space.genotypes_of(entry), strict=True))
        agreeing = [c for c in completions if all((c[0][:, at] == ends[at]).all() for at in ends)]
        mass = masses[terms] * sum(chance for _, chance in agreeing) / arrangements(14, len(terms))
        expected = np.log(mass) + case.log_likelihood(cross, terms, agreeing[0][0])
        assert logp({"loci_state": state}) == pytest.approx(expected, abs=1e-7)


def test_terms_with_their_own_variances_match_quadrature(tmp_path):
    case = Case("f2", 2, False, sizes=((1,), (1, 3), (1,), (1,)), own_variances=(0.02, 0.5))
    cross = case.write(tmp_path / "cross.csv")
    assert not mismatches(sample(case, cross), case.enumerate(cross))


ONE_PAIR = ((0, 1), (0, 1), (1,), (1,))
ALONE = {
    # A main effect, and a pair that moves with it.
    ("shift",): Case("bc", 4, False, "one", ONE_PAIR, HOLES, "sampled"),
    ("toggle",): Case("f2", 2, False, sizes=((0, 0, 1), (0, 1), (1,), (1,))),
    ("add", "remove"): CASES["F2 with an environment"],
}


@pytest.mark.parametrize("moves", ALONE, ids=" and ".join)
def test_moves_alone_are_exact(moves, tmp_path, monkeypatch):
    cross = ALONE[moves].write(tmp_path / "cross.csv")
    monkeypatch.setattr(
        cross_tuning, "MOVE_SHARES", {move: 1.0 * (move in moves) for move in MOVES}
    )
    assert not mismatches(sample(ALONE[moves], cross), ALONE[moves].enumerate(cross))


def test_a_wrong_proposal_ratio_is_caught(tmp_path):
    def misstate_additions_of_pairs(step):
        step.proposals.families[PAIR] *= 2  # The last choice takes whatever chance is left.

    cross = CASES["F2"].write(tmp_path / "cross.csv")
    sampled = sample(CASES["F2"], cross, tamper=misstate_additions_of_pairs)
    assert mismatches(sampled, CASES["F2"].enumerate(cross))


@numba.njit
def draw_between(law, work, locus, flanks, flanking, out):
    np.random.seed(1)  # noqa: NPY002
    for row in out:
        draw_genotypes(law, work, locus, flanks, flanking, row)


@pytest.mark.parametrize("kind", ["f2", "bc"])
@pytest.mark.parametrize("markers", [[0, 60], [0, 5, 11, 19, 24, 31, 36, 60], [0, 3, 21, 29, 60]])
@pytest.mark.parametrize("flanks", [(3, 40), (ABSENT, 29), (18, ABSENT), (ABSENT, ABSENT)])
def test_latent_genotypes_follow_the_markov_law_between_distant_loci(flanks, markers, kind):
    cross = bl.simulate_cross(kind, 32, markers={"1": markers}, missing=0.5, seed=2).cross
    steps, locus, out = cross.transitions(), 21, np.empty((4000, 32), np.uint8)
    flanking = cross.probabilities[list(flanks)].argmax(axis=2).astype(np.uint8)
    law = make_cross_design(cross, sampled=True).law
    draw_between(law, empty_law_work(law), locus, flanks, tuple(flanking), out)
    if len(markers) == 2 and ABSENT not in flanks:  # Samples are drawn independently.
        varying = out[:, out.std(axis=0) > 0.3]
        assert np.abs(np.triu(np.corrcoef(varying.T), 1)).max() < Z / len(out) ** 0.5
    for sample, drawn in enumerate(out.T):
        law = cross.probabilities[locus, sample].copy()
        if flanks[0] != ABSENT:
            law = np.linalg.multi_dot(steps[flanks[0] + 1 : locus + 1, sample])[flanking[0, sample]]
        if flanks[1] != ABSENT:
            law *= np.linalg.multi_dot(steps[locus + 1 : flanks[1] + 1, sample])[
                :, flanking[1, sample]
            ]
        law /= law.sum()
        error = np.sqrt(law * (1 - law) / len(drawn)) + 1 / len(drawn)
        assert (
            abs(np.bincount(drawn.astype(int), minlength=len(law)) / len(drawn) - law) < Z * error
        ).all()
