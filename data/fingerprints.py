"""Content hashes of what is analysed, so that a change to any of it is noticed."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
from xxhash import xxh3_128

from .cohort import Cohort
from .genotypes import Genotypes
from .population import Population

# Traits share their genotypes, which may be a gigabyte.
_OF_GENOTYPES: WeakKeyDictionary[Genotypes, str] = WeakKeyDictionary()


def digest(*parts: Any) -> str:
    """A hash of arrays of numbers, and of anything else by its `repr`."""
    running = xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            running.update(f"{part.dtype}{part.shape}".encode())
            running.update(np.ascontiguousarray(part).data)
        else:
            running.update(f"{part!r};".encode())
    return running.hexdigest()


def fingerprints(population: Population) -> dict[str, str]:
    """A hash of each part of a cohort or cross. Paths, and the layout of files, do not count."""
    return (_of_cohort if isinstance(population, Cohort) else _of_cross)(population) | {
        "samples": _of_frame(population.samples),
        "trait": digest(population.trait),
        "covariates": _of_covariates(population),
        "kinship": _of_kinship(population),
    }


def _of_covariates(population: Population) -> str:
    """Principal components count by their number: their last digits depend on the machine."""
    if (record := getattr(population, "structure", None)) and record.pcs:
        return digest(population.covariates[:, : -record.pcs], record.pcs)
    return digest(population.covariates)


def _of_kinship(population: Population) -> str:
    if (record := getattr(population, "structure", None)) and record.polygenic:
        return record.fingerprint()
    return digest(population.kinship and population.kinship.values.astype(np.float32))


def _of_cohort(cohort: Any) -> dict[str, str]:
    return {
        "genotypes": _of_genotypes(cohort.genotypes),
        "variants": _of_frame(cohort.variants.drop("effect_allele_frequency")),
    }


def _of_cross(cross: Any) -> dict[str, str]:
    """Rounded, as the last digits of computed numbers can differ between machines."""
    return {
        "genotypes": digest(cross.kind, cross.probabilities.astype(np.float32)),
        "variants": _of_frame(cross.loci),
        "environments": digest(cross.environments.astype(np.float32)),
    }


def _of_genotypes(genotypes: Genotypes) -> str:
    if genotypes not in _OF_GENOTYPES:
        rows = genotypes.rows
        packed = genotypes.calls.packed[rows.min() : rows.max() + 1]
        parts = [packed, rows, genotypes.flipped, genotypes.samples]
        if genotypes.uncertainty:
            parts += [*genotypes.uncertainty.table, genotypes.from_dosages]
        _OF_GENOTYPES[genotypes] = digest(*parts)
    return _OF_GENOTYPES[genotypes]


def _of_frame(frame: pl.DataFrame) -> str:
    runs = frame["chromosome"].rle().struct.unnest() if "chromosome" in frame else ()
    return digest(*map(_column_bytes, (*runs, *frame.drop("chromosome", strict=False))))


def _column_bytes(column: pl.Series) -> np.ndarray:
    if column.dtype.is_numeric():
        return column.to_numpy()
    return np.frombuffer(column.cast(pl.String).str.join("\n").cast(pl.Binary).item(), np.uint8)
