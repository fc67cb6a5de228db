"""How often `fit` is wrong about simulated crosses, and whether it knows.

    python benchmarks/cross_calibration.py [--replicates 100] [--genotypes sampled] [DESIGN...]

Each cross gets the default model and thresholds, and one short chain.
A peak is true if a simulated QTL lies between its ends.
"""

import argparse
import time
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from arviz_stats.base import array_stats

import bayesloci as bl
from bayesloci.analysis.cross_states import prior_term_draws, term_draws
from bayesloci.analysis.cross_tables import cross_tables
from bayesloci.analysis.term_draws import qtl_count
from bayesloci.data.cross import Cross
from bayesloci.data.simulate_cross import Place, even_map
from bayesloci.models.cross_space import CrossSpace
from bayesloci.samplers.runner import Runner
from bayesloci.samplers.target import Target

type Row = dict[str, Any]

_TUNE, _DRAWS = 100, 400
_SUGGESTIVE = 0.2
_PEAK = ("start", "end")
_REPORT = """{name}: {any} of {traits} traits have a declaration; {found} of {terms} terms are found
  declared: {declared}, of which {estimated:.1f} are estimated false and {false} are false; \
{covered} have a QTL in their 95% interval
  undeclared peaks of 0.2 or more: {doubtful}, of which {doubtful_estimated:.1f} are estimated \
false and {doubtful_false} are false
  effective draws of the number of QTL in a CPU-second: {speed:.0f}"""


class Design(NamedTuple):
    kind: str
    loci: int
    pairs: int = 0
    epistasis: bool = False
    markers: int = 44
    missing: float = 0.0


DESIGNS = {
    "null": Design("f2", 0),
    "null-epistasis": Design("bc", 0, epistasis=True),
    "null-sparse": Design("bc", 0, markers=20, missing=0.3),
    "qtl": Design("f2", 3),
    "qtl-epistasis": Design("bc", 2, 1, epistasis=True),
    "qtl-sparse": Design("bc", 3, markers=20, missing=0.3),
}


def simulate(design: Design, seed: int) -> tuple[Cross, list[list[Place]]]:
    """250 samples, four chromosomes of 100 cM; terms have 2% to 12% of the noise's variance."""
    random, spread = np.random.default_rng([seed, 2]), 0.5**0.5 if design.kind == "f2" else 0.5

    def effect(kind: str) -> Any:
        size = random.choice([-1, 1]) * random.uniform(0.02, 0.12) ** 0.5 / spread ** len(kind)
        places = sorted((str(random.integers(1, 5)), float(random.integers(101))) for _ in kind)
        return bl.Effect(kind, size, *places)

    effects = [effect(kind) for kind in ["a"] * design.loci + ["aa"] * design.pairs]
    simulation = bl.simulate_cross(
        design.kind,
        250,
        effects,
        markers=even_map(markers=design.markers),
        missing=design.missing,
        seed=seed,
    )
    trait = simulation.cross.trait
    return simulation.cross.with_trait(trait / trait.std()), [each.places for each in effects]


def holds(row: Row, places: list[Place], ends: tuple[str, str]) -> bool:
    sides = [""] if "chromosome" in row else ["_1", "_2"]
    return len(sides) == len(places) and all(
        row[f"chromosome{side}"] == name
        and row[f"{ends[0]}_cm{side}"] <= cm <= row[f"{ends[1]}_cm{side}"]
        for side, (name, cm) in zip(sides, places, strict=True)
    )


def peaks(tables: dict[str, pl.DataFrame]) -> list[Row]:
    """The declared main effects, the undeclared peaks of their profile, and the pairs."""
    height = pl.col("peak_probability_main")
    doubtful = (
        tables["profile"]
        .with_columns(peak=pl.struct("chromosome", height).rle_id())
        .filter(height >= _SUGGESTIVE, ~pl.col("declared_main"))
        .group_by("peak", "chromosome")
        .agg(start_cm=pl.min("cm"), end_cm=pl.max("cm"), probability=height.first())
        .with_columns(declared=False)
    )
    declared = tables["qtl"].with_columns(declared=True)
    pairs = tables["pairs"].filter(pl.col("probability") >= _SUGGESTIVE)
    return [*declared.to_dicts(), *doubtful.to_dicts(), *pairs.to_dicts()]


def score(rows: list[Row], truth: list[list[Place]]) -> dict[str, float]:
    declared = [row for row in rows if row["declared"]]
    doubtful = [row for row in rows if not row["declared"]]

    def true(some: list[Row], ends: tuple[str, str] = _PEAK) -> int:
        return sum(any(holds(row, places, ends) for places in truth) for row in some)

    return {
        "any": bool(declared),
        "terms": len(truth),
        "found": sum(any(holds(row, places, _PEAK) for row in declared) for places in truth),
        "declared": len(declared),
        "estimated": float(sum(1 - row["probability"] for row in declared)),
        "false": len(declared) - true(declared),
        "covered": true(declared, ("lower", "upper")),
        "doubtful": len(doubtful),
        "doubtful_estimated": float(sum(1 - row["probability"] for row in doubtful)),
        "doubtful_false": len(doubtful) - true(doubtful),
    }


def calibrate(design: Design, replicates: int, genotypes: str) -> dict[str, float]:
    """Totals over the replicates.

    Reading and compiling a model would take most of the time. The crosses share a map and the
    trait's variance, and therefore a prior, so one model is read and then given each one's data.
    """
    model = bl.shriner(simulate(design, 0)[0], epistasis=design.epistasis, genotypes=genotypes)
    target = Target(model, threads=1)
    prior, scores = prior_term_draws(model, target, 0), []
    Runner(model, target, 0, 0, 0).advance(1, 1, bool)  # It loads the kernels.
    for seed in range(replicates):
        cross, truth = simulate(design, seed)
        space = CrossSpace(
            cross,
            epistasis=design.epistasis,
            hierarchy="none",
            sampled=genotypes == "sampled",
            slots=target.space.slots,
        )
        target.space, target.first_sweep = space, None
        target.design = space.make_design(fixed_response=True, threads=1)
        runner = Runner(model, target, seed, 0, _TUNE)
        runner.advance(_TUNE, 1, bool)
        runner.step.stop_tuning()
        start = time.process_time()
        states = runner.advance(_DRAWS, 1, bool).draws.states
        seconds, draws = time.process_time() - start, term_draws(space, states[None])
        effective = float(array_stats.ess(qtl_count(cross, draws), chain_axis=0, draw_axis=1))
        found = score(peaks(cross_tables(cross, draws, prior).tables), truth)
        scores.append(found | {"seconds": seconds, "effective": effective})
    return pl.DataFrame(scores).sum().row(0, named=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", choices=DESIGNS)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--genotypes", choices=("expected", "sampled"), default="sampled")
    given = parser.parse_args()
    for name in given.designs or DESIGNS:
        total = calibrate(DESIGNS[name], given.replicates, given.genotypes)
        speed = total["effective"] / total["seconds"]
        print(_REPORT.format(name=name, traits=given.replicates, speed=speed, **total), flush=True)


if __name__ == "__main__":
    main()
