"""Simulated crosses whose QTL are known."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from .compiled import Array
from .cross import TERM_KINDS, Cross
from .cross_files import read_sheet
from .errors import check_rules
from .genetic_map import check_size, gaps, on_x
from .inheritance import (
    FORWARD,
    MALE,
    MISSING,
    REVERSE,
    X_GENOTYPES,
    cockerham,
    is_inbred,
    state_genotypes,
    step_matrices,
)
from .owned_folder import OwnedFolder
from .room import check_memory
from .rqtl import Genetics, assemble_cross
from .sizes import MOST_SAMPLES
from .tables import PathLike, Rows
from .traits import Coding

type Place = tuple[str | int, float]  # a chromosome and a position in cM
type MarkerMap = Mapping[str, Sequence[float]]

_CELL_BYTES = 32  # of memory, for each sample and each effect or environment
_CODES = np.array(["A", "H", "B", "D", "C", "-"])


class Effect(NamedTuple):
    """One term of the trait: `size` times the product of the codings that `kind` spells."""

    kind: str  # "a", "d", "aa", "ad", "da", "dd", "aE", "dE" or "E"
    size: float
    locus: Place | None = None
    other: Place | None = None  # a pair's second locus
    environment: int = 0  # from 0

    @property
    def places(self) -> list[Place]:
        return [(str(at[0]), float(at[1])) for at in (self.locus, self.other) if at is not None]


@dataclass(frozen=True)
class CrossSimulation:
    """`truth` has a row for each effect. `genetic_values` sums those that involve a locus."""

    cross: Cross
    truth: pl.DataFrame
    genetic_values: Array


def even_map(
    chromosomes: int = 4, markers: int = 44, length: float = 100.0
) -> dict[str, list[float]]:
    """Chromosomes of one length, which share the markers evenly."""
    counts = [len(range(at, markers, chromosomes)) for at in range(min(chromosomes, markers))]
    return {str(at): np.linspace(0, length, n).tolist() for at, n in enumerate(counts, 1)}


def random_effects(
    markers: MarkerMap, loci: int, pairs: int = 0, environments: int = 0, seed: int = 0
) -> list[Effect]:
    """Additive effects of one size at random places, with an interaction for each environment."""
    random = np.random.default_rng([seed, 1])

    def place() -> Place:
        name = str(random.choice(list(markers)))
        return name, round(random.uniform(min(markers[name]), max(markers[name])), 1)

    def size() -> float:
        return float(random.choice([-0.5, 0.5]))

    return [
        *(Effect("a", size(), place()) for _ in range(loci)),
        *(Effect("aa", 2 * size(), place(), place()) for _ in range(pairs)),
        *(Effect("E", size(), environment=at) for at in range(environments)),
        *(Effect("aE", size(), place(), environment=at) for at in range(environments)),
    ]


def simulate_cross(
    kind: str = "f2",
    samples: int = 250,
    effects: Sequence[Effect] = (),
    *,
    markers: MarkerMap | None = None,
    environments: int = 0,
    heritability: float | None = None,
    missing: float = 0.0,
    step: float = 1.0,
    seed: int = 0,
    path: PathLike | None = None,
    overwrite: bool = True,
) -> CrossSimulation:
    """Simulate a cross without crossover interference, and a trait with noise of variance 1.

    Args:
        kind: "bc", "f2", "riself" or "risib".
        effects: The terms of the trait. Their loci need not be at markers.
        markers: Each chromosome's positions in cM. By default four of 100 cM, marked every 10.
            With a chromosome "X", the sexes and an F2's directions are drawn at random.
        environments: How many standard normal environments there are, named E1, E2 and so on.
        heritability: Scale the loci's effects to this share of their variance plus the noise's.
        missing: The share of calls that are hidden, at random.
        step: The cM between the pseudomarkers of the cross that is returned.
        path: Write the cross here, as R/qtl's csv, and its effects beside it as `.truth.tsv`.
        overwrite: Replace an earlier simulation at `path`. No other file is ever replaced.
    """
    genetics = Genetics(kind, tuple(_CODES[:MISSING]), step)
    markers = {str(name): cm for name, cm in (markers or even_map()).items()}
    _check_settings(kind, samples, effects, markers, environments, heritability, missing, seed)
    random = np.random.default_rng(seed)
    marked: list[Place] = [(name, float(cm)) for name in markers for cm in markers[name]]
    check_size(len(marked), samples)
    columns = len(effects) + environments
    check_memory(_CELL_BYTES * samples * columns, "Ask for fewer samples, effects or environments.")
    places = sorted({*marked, *(place for effect in effects for place in effect.places)})
    row_of = {place: row for row, place in enumerate(places)}
    frame = pl.DataFrame(places, ["chromosome", "cm"], orient="row")
    is_x = on_x(frame["chromosome"])
    phenotypes, groups = _sexes(kind, samples, bool(is_x.any()), random)
    states = _walk(step_matrices(kind, gaps(frame), is_x, "haldane"), samples, random)
    settings = random.normal(size=(environments, samples))
    settings = (settings - settings.mean(axis=1, keepdims=True)) / settings.std(
        axis=1, keepdims=True
    )

    codings, everyone = cockerham(kind, groups), np.arange(samples)
    terms = np.ones((len(effects), samples))
    for term, effect in zip(terms, effects, strict=True):
        for letter, place in zip(effect.kind, effect.places, strict=False):
            row = row_of[place]
            term *= codings[int(is_x[row]), everyone, states[row], "ad".index(letter)]
        term *= settings[effect.environment] if "E" in effect.kind else 1
    sizes, genetic = _scaled(effects, terms, heritability)
    trait = sizes @ terms + random.normal(size=samples)

    calls = np.array(state_genotypes(kind))[states]
    if not is_inbred(kind):
        calls[is_x] = X_GENOTYPES[groups, states[is_x]]
    calls = calls[[row_of[place] for place in marked]]
    calls[random.random(calls.shape) < missing] = MISSING
    names = [f"E{number}" for number in range(1, environments + 1)]
    phenotypes = {"trait": trait, **dict(zip(names, settings, strict=True)), **phenotypes}
    rows = _rows(phenotypes, marked, calls)
    cross = assemble_cross(read_sheet(rows, None), genetics, Coding("none"), "trait", (), names)
    truth = _truth(effects, sizes, terms.var(axis=1) / trait.var())
    if path is not None:
        _write(Path(path), rows, truth, overwrite)
    return CrossSimulation(cross, truth, genetic)


def _write(path: Path, rows: Rows, truth: pl.DataFrame, overwrite: bool) -> None:
    names = path.name, f"{path.stem}.truth.tsv"
    folder = OwnedFolder(path.parent, names, overwrite, label=path.name)
    with folder, folder.staging() as scratch:
        with (scratch / names[0]).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(rows.cells)
        truth.write_csv(scratch / names[1], separator="\t", null_value="NA")


def _check_settings(
    kind: str,
    samples: int,
    effects: Sequence[Effect],
    markers: MarkerMap,
    environments: int,
    heritability: float | None,
    missing: float,
    seed: int,
) -> None:
    rules = {
        "samples must be at least 10": samples >= 10,
        f"samples must be at most {MOST_SAMPLES:,}": samples <= MOST_SAMPLES,
        "environments must be between 0 and half the samples": 0 <= environments <= samples / 2,
        "heritability must be at least 0 and below 1": 0 <= (heritability or 0) < 1,
        "missing must be between 0 and 0.9": 0 <= missing <= 0.9,
        "seed must be at least 0": seed >= 0,
        "each chromosome must have a marker": all(map(len, markers.values())),
        "the markers' positions must be finite": all(
            np.isfinite(cm).all() for cm in markers.values()
        ),
    }
    for effect in effects:
        numbers = [effect.size, *(cm for _, cm in effect.places)]
        rules |= {
            f"{effect} must have a finite size and place": bool(np.isfinite(numbers).all()),
            f"{effect} must have a kind among {', '.join(TERM_KINDS)}": effect.kind in TERM_KINDS,
            f"{effect} needs an F2, for dominance": kind == "f2" or "d" not in effect.kind,
            f"{effect} must have a locus for each a or d, on a chromosome of the map": (
                [name in markers for name, _ in effect.places]
                == [True] * len(effect.kind.strip("E"))
            ),
            f"{effect} needs more environments": (
                "E" not in effect.kind or 0 <= effect.environment < environments
            ),
        }
    check_rules(rules, "Cannot simulate: ")


def _sexes(
    kind: str, samples: int, has_x: bool, random: np.random.Generator
) -> tuple[dict[str, Array], Array]:
    """The columns that X needs, and each sample's group."""
    if is_inbred(kind) or not has_x:
        return {}, np.full(samples, FORWARD)
    sex, pgm = random.integers(2, size=samples), random.integers(1 + (kind == "f2"), size=samples)
    columns = {"sex": np.where(sex, "male", "female"), **({"pgm": pgm} if kind == "f2" else {})}
    return columns, np.where(sex, MALE, np.where(pgm, REVERSE, FORWARD))


def _walk(steps: Array, samples: int, random: np.random.Generator) -> Array:
    states, latest = np.empty((len(steps), samples), np.int8), np.zeros(samples, int)
    for row, step in enumerate(steps):
        latest = (random.random((samples, 1)) > step.cumsum(axis=1)[latest, :-1]).sum(axis=1)
        states[row] = latest
    return states


def _scaled(
    effects: Sequence[Effect], terms: Array, heritability: float | None
) -> tuple[Array, Array]:
    sizes = np.array([effect.size for effect in effects], float)
    at_loci = np.array([effect.kind != "E" for effect in effects], bool)
    if heritability is not None:
        variance = (sizes[at_loci] @ terms[at_loci]).var() or 1
        sizes[at_loci] *= np.sqrt(heritability / (1 - heritability) / variance)
    return sizes, sizes[at_loci] @ terms[at_loci]


def _rows(phenotypes: dict[str, Array], marked: list[Place], calls: Array) -> Rows:
    columns = [[name, "", "", *map(str, values.tolist())] for name, values in phenotypes.items()]
    for number, ((name, cm), own) in enumerate(zip(marked, calls, strict=True), 1):
        columns.append([f"m{number}", str(name), str(cm), *_CODES[own].tolist()])
    cells = [list(row) for row in zip(*columns, strict=True)]
    return Rows("The simulated cross", cells, list(range(1, len(cells) + 1)), ",")


def _truth(effects: Sequence[Effect], sizes: Array, variances: Array) -> pl.DataFrame:
    rows = []
    for effect, size, variance in zip(effects, sizes, variances, strict=True):
        first, second, *_ = *effect.places, (None, None), (None, None)
        environment = f"E{effect.environment + 1}" if "E" in effect.kind else None
        rows.append((effect.kind, *first, *second, environment, size, variance * size**2))
    schema = {
        "kind": str,
        "chromosome_1": str,
        "cm_1": float,
        "chromosome_2": str,
        "cm_2": float,
        "environment": str,
        "effect": float,
        "variance_explained": float,
    }
    return pl.DataFrame(rows, schema, orient="row")
