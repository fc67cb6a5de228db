"""What the reports of a fit and of a scan share."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from ...data.filters import reasons
from ...data.tables import listed
from ..findings import Findings
from ..plots import genome, hits
from ..small_groups import FEWEST_SAMPLES
from .page import Column, Details, Picture, Section, counted

_CLOSE_UPS = 10
_INFLATED = 1.1
_BY_GENOTYPE = {
    "binary": "the share of cases with its 95% interval",
    "ordinal": "the share of each level, from the lowest up",
    "quantitative": "the trait, adjusted for any covariates: its mean with a 95% interval, over "
    "the middle 50% and 90% of the samples",
}
LEAD_COLUMNS = (
    Column("Allele", "{effect_allele:.12}", numeric=False),
    Column("Frequency", "{effect_allele_frequency:.3f}"),
)


def data_line(account: Mapping[str, Any]) -> str:
    """`account` is that of `Cohort.accounting`."""
    trait, samples = account["trait"], counted(account["samples"]["kept"], "sample")
    if trait["type"] == "binary":
        samples += " ({cases:,} cases, {controls:,} controls)".format(**trait)
    elif trait["type"] == "ordinal":
        samples += f" in {len(trait['levels'])} ordered levels"
    covariates = counted(len(account["covariates"]), "covariate")
    what = _genotyped(account)
    return f"{samples} · {counted(account[what]['kept'], what[:-1])} · {covariates}"


def _genotyped(account: Mapping[str, Any]) -> str:
    return "markers" if "markers" in account else "variants"


def data_paragraph(account: Mapping[str, Any]) -> str:
    sentences = []
    for what in ("samples", _genotyped(account)):
        counts = account[what]
        why = f" (left out: {reasons(counts['left_out'])})" if counts["left_out"] else ""
        sentences.append(f"Of {counts['read']:,} {what}, {counts['kept']:,} were analysed{why}.")
    sentences.append(f"Covariates: {listed(account['covariates'], 20) or 'none'}.")
    return " ".join([*sentences, *account["notes"]])


def inflation_warnings(findings: Findings) -> list[str]:
    if findings.inflation is None or findings.inflation <= _INFLATED:
        return []
    return [
        f"Single-variant tests are inflated (λ = {findings.inflation:.2f}). Strong loci in wide "
        "LD, or many weak ones, can do that. So can relatedness or ancestry, which would make "
        "some findings false."
    ]


def genome_section(findings: Findings, manhattan_caption: str, qq_caption: str) -> Section:
    return Section(
        "Across the genome",
        [
            Picture(partial(genome.manhattan, findings), "Manhattan plot", manhattan_caption),
            Picture(
                partial(genome.qq, findings),
                "QQ plot",
                f"{qq_caption} Without any association the points follow the line, and the "
                "genomic inflation factor λ is 1.",
            ),
        ],
    )


def close_up_section(findings: Findings, marks: str = "") -> Section:
    leads = findings.leads[:_CLOSE_UPS]
    pictures = [
        Picture(
            partial(hits.region, findings, findings.hit(lead)),
            f"The region of {findings.variant(lead)['variant_id']}, and the trait by its genotype",
        )
        for lead in leads
    ]
    trait = _BY_GENOTYPE[findings.trait["type"]]
    key = (
        f"On the left, colours give each variant's LD with the lead, which is the diamond. {marks} "
        f"On the right, by the lead's genotype and above the number of samples, is {trait}. "
        f"A genotype with fewer than {FEWEST_SAMPLES} samples is counted with its neighbour."
    )
    if len(leads) < len(findings.leads):
        key += f" These are the first {len(leads)} findings; bayesloci.plot_region draws others."
    return Section("Close-ups", [key, *pictures] if pictures else [])


def details(title: str, values: Mapping[str, Any]) -> Details:
    return Details(title, {name: _shown(value) for name, value in values.items()})


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{name} = {_shown(item)}" for name, item in value.items())
    return "default" if value is None else str(value)
