"""The trait by genotype, with no figure that describes only a few samples."""

import numpy as np
import polars as pl

FEWEST_SAMPLES = 5
_FEWEST_FOR_QUANTILES = 20  # Five quantiles of a smaller group are nearly its members' values.
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def pooled(by_genotype: pl.DataFrame) -> pl.DataFrame:
    """`trait_by_genotype`'s rows, where a small class is counted with its nearest large one.

    The column `pooled` gives the samples behind a row's mean, SD and shares. Only to hide a small
    class would not do: the other classes and the whole trait's mean would give it away.
    """
    if "pooled" in by_genotype:
        return by_genotype
    return pl.concat(map(_pooled_lead, by_genotype.partition_by("lead")))


def _pooled_lead(rows: pl.DataFrame) -> pl.DataFrame:
    copies, samples = rows["copies"].to_numpy(), rows["samples"].to_numpy()
    large = samples >= FEWEST_SAMPLES
    distance = np.where(large, abs(copies - copies[:, None]), np.inf)
    members = (distance.argmin(axis=1) == np.arange(len(rows))[:, None]) & large[:, None]
    sizes = members @ samples
    weights = members * samples / np.where(large, sizes, np.nan)[:, None]
    averaged = rows.select("mean", "^share_.*$")
    means = {column.name: weights @ column.to_numpy() for column in averaged}
    within = (samples - 1) * np.nan_to_num(rows["sd"].to_numpy()) ** 2
    between = samples * (rows["mean"].to_numpy() - means["mean"][:, None]) ** 2
    sd = np.sqrt((members * (within + between)).sum(axis=1) / (sizes - 1))
    quantiles = {
        name: np.where(samples >= _FEWEST_FOR_QUANTILES, rows[name].to_numpy(), np.nan)
        for name in QUANTILES
    }
    return rows.with_columns(**means, **quantiles, sd=sd, pooled=sizes)


def large_classes(class_means: pl.DataFrame) -> pl.DataFrame:
    """Of a cross, whose counts are expected ones."""
    return class_means.filter(pl.col("samples") >= FEWEST_SAMPLES)
