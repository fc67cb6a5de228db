"""Small crosses as rows of text, written by hand and not by the code under test."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filesets import write_rows

from bayesloci import read_cross

MAP = [("1", 0), ("1", 7.5), ("1", 20), ("2", 3), ("2", 15.25), ("10", 0), ("10", 12)]


@dataclass
class SmallCross:
    """Edit `phenotypes`, `markers` and `calls`, then `read`. Calls are (samples, markers)."""

    folder: Path
    phenotypes: dict
    markers: list
    calls: np.ndarray

    @classmethod
    def make(cls, folder, codes="AHHB", samples=24):
        random = np.random.default_rng(3)
        calls = random.choice(list(codes), (samples, len(MAP))).astype(object)
        markers = [[f"m{at}", *place] for at, place in enumerate(MAP)]
        return cls(folder, {"y": random.normal(size=samples).round(3).tolist()}, markers, calls)

    def add_marker(self, name, chromosome, cm, calls):
        self.markers.append([name, chromosome, cm])
        self.calls = np.column_stack([self.calls, np.array(list(calls), object)])

    def respell(self, **spellings):
        self.calls = np.vectorize(lambda call: spellings.get(call, call), [object])(self.calls)

    def columns(self):
        own = [[name, "", "", *values] for name, values in self.phenotypes.items()]
        return own + [[*at, *calls] for at, calls in zip(self.markers, self.calls.T, strict=True)]

    def rows(self):
        return transposed(self.columns())

    def write(self, rows=None, name="cross.csv", separator=","):
        return write_rows(self.folder / name, rows or self.rows(), separator)

    def read(self, **options):
        return read_cross(self.write(), **options)


def transposed(rows):
    return [list(row) for row in zip(*rows, strict=True)]


def assert_same_cross(cross, other):
    assert cross.kind == other.kind and cross.loci.equals(other.loci)
    np.testing.assert_array_equal(cross.trait, other.trait)
    np.testing.assert_array_equal(cross.covariates, other.covariates)
    np.testing.assert_array_equal(cross.codings, other.codings)
    np.testing.assert_allclose(cross.probabilities, other.probabilities, atol=1e-14)
