"""The report of a fit."""

from typing import Any

import polars as pl

from ..evidence import LEAST_BAYES_FACTOR
from ..findings import LIKELY, MOST_LEADS
from ..fit_findings import FitFindings
from ..scales import effect_units, on_liability
from .page import Column, Page, Section, Table, Tile, counted
from .runs import (
    convergence_section,
    estimate_tile,
    heritability_tile,
    likelihood_sentences,
    methods_section,
    prior_section,
    prior_sentence,
    sampling_sentence,
    scale_section,
    verdict,
)
from .sections import (
    LEAD_COLUMNS,
    close_up_section,
    data_line,
    genome_section,
    inflation_warnings,
)

_REGION_COLUMNS = (
    Column("Region", "{place}", numeric=False),
    Column("Probability", "{probability:.3f}"),
    Column("log₁₀ BF", "{bound}{log10_bf:.1f}"),
    Column("Lead variant", "{variant_id}", numeric=False),
    Column("PIP", "{pip:.2f}"),
    *LEAD_COLUMNS,
    Column("Type", "{best_type}", numeric=False),
    Column("Effect (SD)", "{beta:.3g} ({beta_sd:.2g})"),
    Column("Sets (size)", "{sets}", numeric=False),
)
_REGION_RULES = {"ld": "blocks of linkage disequilibrium", "map": "set by gaps in the genetic map"}


def fit_page(findings: FitFindings) -> Page:
    summary, tests = findings.summary, findings.result["quantiles"].attrs["tests"]
    sections = [
        Section("Findings", [_region_table(findings)]),
        scale_section(summary),
        genome_section(
            findings,
            "Each variant's posterior inclusion probability (PIP). Red marks the lead of each "
            "likely region. Variants in strong LD share a locus's probability, so a region can be "
            "certain when none of its variants is.",
            f"Least-squares tests of {tests:,} variants from across the genome, as a check on the "
            "data; the model does not use them.",
        ),
        close_up_section(findings, "The band is the region, and outlines mark 95% credible sets."),
        prior_section(
            findings.result,
            "An effect is that of one included locus, in SDs of what the covariates leave of the "
            f"{_modelled(summary)}.",
        ),
        convergence_section(findings.result, summary),
        methods_section(_methods(findings.result, summary), summary),
    ]
    sets = counted(findings.credible_sets["set"].n_unique(), "credible set")
    tiles = [
        Tile("Likely regions", f"{findings.likely_regions:,}", f"and {sets}"),
        estimate_tile("Number of loci", summary["model_size"], 1, 0),
        heritability_tile(summary),
        estimate_tile("Of which dominance", summary["heritability_dominance"], 3, 3),
    ]
    # The least-squares tests ignore the relatedness for which a polygenic background corrects.
    corrected = "heritability_polygenic" in summary
    banner = verdict(summary, [] if corrected else inflation_warnings(findings))
    return Page("fit", findings.trait["name"], data_line(summary["data"]), banner, tiles, sections)


def _region_table(findings: FitFindings) -> Table | str:
    rule = f"a probability of {LIKELY} or more and a Bayes factor of {LEAST_BAYES_FACTOR} or more"
    if not findings.leads:
        return f"No region has {rule}. regions.tsv has the figures of all."
    shown = findings.regions.filter(pl.col("lead").is_in(findings.leads))
    rows = [_region_row(findings, region) for region in shown.to_dicts()]
    first = f", the first {MOST_LEADS} of them" if findings.likely_regions > MOST_LEADS else ""
    caption = f"Regions that hold a locus with {rule}{first}."
    caption += (
        " Type A is additive, and AH has dominance too. The effect is the allele's, in "
        f"{effect_units(findings.summary)}, averaged over models with and without the lead, so a "
        "low PIP shrinks it. Sets are 95% credible sets. Everything is in regions.tsv, "
        "variants.tsv and credible_sets.tsv."
    )
    return Table(_REGION_COLUMNS, rows, caption)


def _region_row(findings: FitFindings, region: dict[str, Any]) -> dict[str, Any]:
    members = findings.credible_sets.filter(
        pl.col("chromosome") == region["chromosome"],
        pl.col("base_pair_location").is_between(region["start"], region["end"]),
    )
    sizes = dict(members.select("set", "set_size").iter_rows())
    sets = ", ".join(f"#{number} ({size:,})" for number, size in sizes.items())
    span = "{chromosome}:{start}-{end}".format(**region)
    place = "{chromosome}:{start:,}-{end:,}".format(**region)
    place = place if region["name"] == span else f"{region['name']}, {place}"
    bound = "≥ " if region["probability"] == 1 else ""
    shown = {"place": place, "sets": sets or "none", "bound": bound}
    return findings.variant(region["lead"]) | region | shown


def _modelled(summary: dict[str, Any]) -> str:
    return "liability" if on_liability(summary) else "trait"


def _methods(result: Any, summary: dict[str, Any]) -> str:
    settings, versions = summary["settings"], summary["versions"]
    rule = _REGION_RULES.get(settings.get("regions"))
    background = " and the background" if "heritability_polygenic" in summary else ""
    return (
        f"The trait was regressed on all variants jointly, by Bayesian variable selection with "
        f"bayesloci {versions['bayesloci']} and PyMC {versions['pymc']}, with the effects "
        f"integrated out. {likelihood_sentences(summary)}{prior_sentence(result, summary)} "
        f"{sampling_sentence(summary)} Inclusion probabilities and effects are Rao-Blackwellised. "
        "A region's probability is the share of draws that include any of its "
        f"variants{f', and regions are {rule}' if rule else ''}. Heritability is the share of the "
        f"{_modelled(summary)}'s variance that the included loci{background} explain."
    )
