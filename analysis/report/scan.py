"""The report of a scan."""

from importlib.metadata import version
from typing import Any

from ..findings import MOST_LEADS
from ..scan.findings import CLUMP_DISTANCE, CLUMP_R2, ScanFindings
from ..scan.summary import DETERMINED, background_sentence
from .page import Banner, Column, Page, Section, Table, Tile, counted, filled
from .sections import (
    LEAD_COLUMNS,
    close_up_section,
    data_line,
    data_paragraph,
    details,
    genome_section,
    inflation_warnings,
)

_PLACE = (
    Column("Variant", "{variant_id}", numeric=False),
    Column("Position", "{chromosome}:{base_pair_location:,}", numeric=False),
)
_EVIDENCE = (
    Column("log₁₀ BF", "{log10_bf_average:.2f}"),
    Column("Additive p", "{p_additive:.1e}"),
    Column("Inheritance", "{inheritance}", numeric=False),
    Column("Best model", "{best_model} ({best_model_probability:.2f})", numeric=False),
    Column("Its effect (SD)", "{beta:.3g} ({beta_sd:.2g})"),
)


def scan_page(findings: ScanFindings) -> Page:
    summary = findings.summary
    sections = [
        Section("Findings", _findings(findings)),
        genome_section(
            findings,
            "Each variant's Bayes factor, averaged over the genetic models; those below 1 are "
            "drawn at 1. Above the dashed line an association is more likely than not. Red marks "
            "the lead of each clump.",
            "Saddlepoint p-values." if _is_binary(summary) else "Least-squares p-values.",
        ),
        close_up_section(findings),
        Section(
            "Methods",
            [
                _methods(summary),
                data_paragraph(summary["data"]),
                details("Settings", summary["settings"]),
            ],
        ),
    ]
    subtitle = data_line(summary["data"])
    return Page("scan", summary["trait"], subtitle, _verdict(findings), _tiles(findings), sections)


def _verdict(findings: ScanFindings) -> Banner:
    associated, warnings = findings.summary["associated_variants"], inflation_warnings(findings)
    if warnings and "polygenic_share" in findings.summary:
        warnings = [
            f"Tests are inflated (λ = {findings.inflation:.2f}) beyond the polygenic term. Among "
            "relatives, every variant also reflects the many loci of its own chromosome."
        ]
    if not findings.summary["top_variants"]:
        return Banner("bad", "No variant could be tested.", ["See the status column of scan.tsv."])
    headline = "No variant is more likely associated than not."
    if associated:
        bound = "at least " if findings.clumps["clump_size"].sum() < associated else ""
        headline = (
            f"{counted(associated, 'variant')} in {bound}{counted(len(findings.leads), 'clump')} "
            f"{'is' if associated == 1 else 'are'} more likely associated than not."
        )
    caveat = "Each variant is tested alone, so one locus can raise many of its neighbours."
    return Banner("caution" if warnings else "good", headline, [*warnings, caveat])


def _tiles(findings: ScanFindings) -> list[Tile]:
    summary = findings.summary
    counts, inflation = summary["variants_by_status"], filled("{genomic_inflation:.3f}", summary)
    tested = counts["ok"] + counts["additive_only"]
    tiles = [
        Tile("Variants tested", f"{tested:,}", f"{counts['additive_only']:,} as additive only"),
        Tile("Genomic inflation", inflation, "of the additive test"),
        Tile("Threshold of log₁₀ BF", f"{findings.threshold:.2f}", "from the prior odds"),
    ]
    if null := summary.get("permutations"):
        threshold = filled("{log10_bf_average:.2f}", null["genome_wide_threshold"])
        note = f"from {counted(null['count'], 'permutation')}"
        tiles.append(Tile("Genome-wide 5% threshold", threshold, note))
    return tiles


def _findings(findings: ScanFindings) -> list[str | Table]:
    if not findings.leads:
        strongest = findings.summary["top_variants"][:3]
        caption = "The strongest variants. None of them is a finding."
        return [Table((*_PLACE, *_EVIDENCE), strongest, caption)] if strongest else []
    columns = (*_PLACE, *LEAD_COLUMNS, *_EVIDENCE, Column("Clump", "{clump_size:,}"))
    units = "log odds ratios" if _is_binary(findings.summary) else "in the trait's units"
    caption = (
        f"The strongest variant of each clump, for at most {MOST_LEADS}. A clump holds the "
        f"associated variants within {CLUMP_DISTANCE // 1000} kb of its lead, or with r² of "
        f"{CLUMP_R2} or more on its chromosome. Inheritance is undetermined where the best model's "
        f"probability, in brackets, is below {DETERMINED}. Effects are {units}. "
        "Every variant is in scan.tsv."
    )
    return [Table(columns, findings.clumps.to_dicts(), caption)]


def _is_binary(summary: dict[str, Any]) -> bool:
    return summary["data"]["trait"]["type"] == "binary"


def _methods(summary: dict[str, Any]) -> str:
    settings = summary["settings"]
    prior = settings["prior"]
    scale = "the raw trait" if prior["literal"] else "the trait scaled to unit residual variance"
    factors = (
        "the closed-form Bayes factors of Bae et al.'s polynomial regression, with a normal-gamma "
        f"prior on {scale}"
    )
    if _is_binary(summary):
        factors = "Laplace Bayes factors of logistic regression, with Bae et al.'s polynomial prior"
    background = f" {background_sentence(summary)}" if "polygenic_share" in summary else ""
    return (
        f"With bayesloci {version('bayesloci')}, the genotypic, additive, dominant, recessive and "
        f"co-dominant models were compared with the null at each variant, by {factors}. "
        f"The prior odds of an association were {prior['prior_odds']:g}. Each variant used the "
        "samples that were called there, and only the additive model was fitted where there were "
        f"fewer than {settings['min_genotype_count']} heterozygotes or minor homozygotes."
        f"{background}"
    )
