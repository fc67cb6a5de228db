"""The groups of a fit's result that let its plots be drawn without the genotypes."""

from dataclasses import replace

import numpy as np
import polars as pl
import xarray as xr
from scipy.special import betainc

from ..data.cohort import Cohort
from ..data.compiled import Array
from ..models.moments import NEGLIGIBLE, Design, moment_blocks
from .close_ups import linkage_with_lead, trait_by_genotype
from .evidence import is_finding
from .findings import MOST_LEADS
from .quantiles import p_value_quantiles
from .regions import Regions
from .results import along
from .scan.scores import SMALLEST_P
from .scan.summary import genomic_inflation

_LEAST_LEADS = 3
_MOST_TESTS = 50_000


def plot_groups(
    cohort: Cohort, regions: Regions, tables: dict[str, pl.DataFrame], threads: int | None
) -> dict[str, xr.Dataset]:
    """LD and the trait by genotype at the leading regions, and the points of a QQ plot."""
    leads = _leads(regions, tables["regions"], tables["variants"])
    linkage = [
        linkage_with_lead(cohort, lead, (start, end))
        for lead, start, end in leads.select("lead", "start", "end").iter_rows()
    ]
    genotypes = [trait_by_genotype(cohort, lead) for lead in leads["lead"]]
    p_values = _additive_tests(cohort, threads)
    tests = {"tests": len(p_values), "inflation": genomic_inflation(p_values) or np.nan}
    return {
        "leads": along("hit", leads.select("lead", "region")),
        "linkage": along("neighbour", pl.concat(linkage)),
        "by_genotype": along("genotype", pl.concat(genotypes)),
        "quantiles": along("rank", p_value_quantiles(-np.log10(p_values))).assign_attrs(tests),
    }


def _leads(regions: Regions, by_region: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    """The findings, or the top three regions: by probability, then by their leads' variance."""
    found = is_finding(by_region)
    ranked = (
        by_region.with_row_index("region")
        .with_columns(found=found)
        .sort("found", "probability", "lead_pip", descending=True, maintain_order=True)
        .head(max(int(found.sum()), _LEAST_LEADS))
    )
    pip = variants["pip"].to_numpy()
    members = [regions.members[slice(*regions.offsets[at : at + 2])] for at in ranked["region"]]
    leads = np.array([some[pip[some].argmax()] for some in members])
    frequency, beta, sd = variants[leads].select("effect_allele_frequency", "beta", "beta_sd")
    percent = (pl.col("probability") * 100).floor()
    return (
        ranked.with_columns(lead=leads, variance=frequency * (1 - frequency) * (beta**2 + sd**2))
        .sort("found", percent, "variance", descending=True, maintain_order=True)
        .unique("lead", keep="first", maintain_order=True)  # Overlapping genes can share a lead.
        .head(MOST_LEADS)
    )


def _additive_tests(cohort: Cohort, threads: int | None) -> Array:
    """The p-values of evenly spaced variants, each tested alone by least squares."""
    some = np.arange(0, cohort.variant_count, -(-cohort.variant_count // _MOST_TESTS))
    spaced = replace(
        cohort,
        genotypes=cohort.genotypes.select_variants(some),
        counts=cohort.counts[some],
        variants=cohort.variants[some],
    )
    p_values = []
    design = Design.of(spaced, cohort.trait[:, None])
    for _, moments in moment_blocks(spaced, design, range(spaced.variant_count), threads):
        spread, total, freedom = moments.gram @ [1, 4, 4], moments.total[0], moments.freedom - 1
        valid = (spread > NEGLIGIBLE * cohort.sample_count) & (total > 0) & (freedom > 0)
        explained = (moments.products[0] @ [1, 2])[valid] ** 2 / (spread * total)[valid]
        p_values.append(betainc(freedom[valid] / 2, 0.5, np.maximum(1 - explained, 0)))
    return np.maximum(np.concatenate(p_values), SMALLEST_P)
