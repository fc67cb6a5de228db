"""The report of a fit."""

from functools import partial
from typing import Any

import polars as pl

from ..convergence import MAX_REGION_ERROR, MAX_RHAT, MAX_VARIANT_ERROR, MIN_CHAINS, MIN_ESS
from ..diagnosis import diagnose
from ..findings import LIKELY, MOST_LEADS
from ..fit_findings import FitFindings
from ..plots import chains, priors
from .page import Banner, Column, Page, Picture, Section, Table, Tile, counted, filled
from .sections import (
    LEAD_COLUMNS,
    close_up_section,
    data_line,
    data_paragraph,
    details,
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
    Column("Credible sets", "{sets}", numeric=False),
)
_CHECK_COLUMNS = (
    Column("Quantity", "{name}", numeric=False),
    Column("R-hat", "{rhat:.3f}"),
    Column("Bulk ESS", "{ess_bulk:,.0f}"),
    Column("Tail ESS", "{ess_tail:,.0f}"),
)
_REGION_RULES = {"ld": "blocks of linkage disequilibrium", "map": "set by gaps in the genetic map"}


def fit_page(findings: FitFindings) -> Page:
    summary, tests = findings.summary, findings.result["quantiles"].attrs["tests"]
    sections = [
        Section("Findings", [_region_table(findings)]),
        genome_section(
            findings,
            "Each variant's posterior inclusion probability (PIP). Red marks the lead of each "
            "likely region. Variants in strong LD share a locus's probability, so a region can be "
            "certain when none of its variants is.",
            f"Least-squares tests of {tests:,} variants from across the genome, as a check on the "
            "data; the model does not use them.",
        ),
        close_up_section(findings, "The band is the region, and outlines mark 95% credible sets."),
        prior_section(findings.result),
        convergence_section(findings.result, summary),
        Section(
            "Methods",
            [
                _methods(findings.result, summary),
                data_paragraph(summary["data"]),
                details("Settings", summary["settings"]),
                details("Inputs", summary.get("inputs", {})),
                details("Versions", summary["versions"]),
            ],
        ),
    ]
    sets = counted(findings.credible_sets["set"].n_unique(), "credible set")
    tiles = [
        Tile("Likely regions", f"{findings.likely_regions:,}", f"and {sets}"),
        *estimate_tiles(summary),
    ]
    banner = verdict(summary, inflation_warnings(findings))
    return Page("fit", findings.trait["name"], data_line(summary["data"]), banner, tiles, sections)


def verdict(summary: dict[str, Any], warnings: list[str]) -> Banner:
    checks = summary["convergence"]
    run = f"{counted(checks['chains'], 'chain')} of {counted(checks['draws'], 'draw')}"
    if summary["converged"]:
        return Banner("caution" if warnings else "good", f"Converged: {run}.", warnings)
    cause = " at the time limit" if summary["settings"].get("timed_out") else ""
    headline = f"Not converged{cause}: {run}. Do not rely on these results."
    return Banner("bad", headline, [*checks["problems"], *warnings])


def estimate_tiles(summary: dict[str, Any]) -> list[Tile]:
    def tile(title: str, name: str, digits: int, interval_digits: int) -> Tile:
        mean, lower, upper = (summary[name][key] for key in ("mean", "lower", "upper"))
        interval = f"95% interval {lower:.{interval_digits}f} to {upper:.{interval_digits}f}"
        return Tile(title, f"{mean:.{digits}f}", interval)

    return [
        tile("Number of loci", "model_size", 1, 0),
        tile("Heritability", "heritability", 3, 3),
        tile("Of which dominance", "heritability_dominance", 3, 3),
    ]


def _region_table(findings: FitFindings) -> Table:
    shown = findings.regions[: len(findings.leads) or None]
    rows = [_region_row(findings, region) for region in shown.to_dicts()]
    caption = f"No region has a probability of {LIKELY} or more; these come closest."
    if findings.leads:
        first = f", the first {MOST_LEADS} of them" if findings.likely_regions > MOST_LEADS else ""
        caption = f"Regions that hold a locus with a probability of {LIKELY} or more{first}."
    caption += (
        " Type A is additive, and AH has dominance too. The effect is the allele's, in the trait's "
        "units, averaged over models with and without the lead, so a low PIP shrinks it. "
        "Everything is in regions.tsv, variants.tsv and credible_sets.tsv."
    )
    return Table(_REGION_COLUMNS, rows, caption)


def _region_row(findings: FitFindings, region: dict[str, Any]) -> dict[str, Any]:
    members = findings.credible_sets.filter(
        pl.col("chromosome") == region["chromosome"],
        pl.col("base_pair_location").is_between(region["start"], region["end"]),
    )
    sizes = dict(members.select("set", "set_size").iter_rows())
    sets = ", ".join(f"#{number} ({counted(size, 'variant')})" for number, size in sizes.items())
    span = "{chromosome}:{start}-{end}".format(**region)
    place = "{chromosome}:{start:,}-{end:,}".format(**region)
    place = place if region["name"] == span else f"{region['name']}, {place}"
    bound = "≥ " if region["probability"] == 1 else ""
    shown = {"place": place, "sets": sets or "none", "bound": bound}
    return findings.variant(region["lead"]) | region | shown


def prior_section(result: Any) -> Section:
    caption = (
        "Each is scaled to the same height, and its top 1% is left out. An effect is that of one "
        "included locus, in SDs of what the covariates leave of the trait."
    )
    if "prior" not in result:
        caption += " This model's prior cannot be drawn from, so only the posterior is shown."
    picture = Picture(partial(priors.prior_and_posterior, result), "Prior and posterior", caption)
    return Section("Prior and posterior", [picture])


def convergence_section(result: Any, summary: dict[str, Any]) -> Section:
    checks, diagnosis = summary["convergence"], diagnose(result)
    rows = [{"name": chains.NAMES.get(name, name)} | row for name, row in checks["scalars"].items()]
    errors = [
        filled(f"{{error:.3f}} for a {kind} ({{name}})", checks[f"worst_{kind}"])
        for kind in ("region", "variant")
    ]
    rule = (
        f"The largest Monte Carlo error of a probability is {' and '.join(errors)}. A run has "
        f"converged with {MIN_CHAINS} or more chains, R-hat at most {MAX_RHAT}, an ESS of at least "
        f"{MIN_ESS}, and errors of at most {MAX_REGION_ERROR} and {MAX_VARIANT_ERROR}."
    )
    parts: list[str | Table | Picture] = [
        *diagnosis.advice,
        Table(_CHECK_COLUMNS, rows, rule),
        Picture(partial(chains.traces, result), "Traces", "Each colour is a chain, after tuning."),
    ]
    if checks["chains"] > 1:
        caption = "Chains that have found the same posterior lie along the line."
        draw = partial(chains.chain_against_chain, result)
        parts.append(Picture(draw, "Chain against chain", caption))
    if len(diagnosis.moves):
        caption = "Moves that make large changes are seldom accepted, even in a healthy run."
        parts.append(
            Picture(partial(chains.acceptance, diagnosis.moves), "Acceptance by move", caption)
        )
    return Section("Convergence", parts)


def _methods(result: Any, summary: dict[str, Any]) -> str:
    settings, versions = summary["settings"], summary["versions"]
    rule = _REGION_RULES.get(settings.get("regions"))
    return (
        f"The trait was regressed on all variants jointly, by Bayesian variable selection with "
        f"bayesloci {versions['bayesloci']} and PyMC {versions['pymc']}, with the effects "
        f"integrated out. {prior_sentence(result, summary)} {sampling_sentence(summary)} "
        "Inclusion probabilities and effects are Rao-Blackwellised. "
        "A region's probability is the share of draws that include any of its "
        f"variants{f', and regions are {rule}' if rule else ''}. Heritability is the share of the "
        "trait's variance that the included loci explain."
    )


def prior_sentence(result: Any, summary: dict[str, Any]) -> str:
    prior, types = summary["prior"], result["slots"]["declared_type"].attrs["names"].split(",")
    name = "declared in PyMC" if prior["name"] == "own" else f"bayesloci's {prior['name']}"
    if {"expected_loci", "heritability"} <= (chosen := prior["hyperparameters"]).keys():
        name += ", for {expected_loci:g} loci and a heritability of {heritability:g}".format(
            **chosen
        )
    laws = "; ".join(f"{variable} ~ {law}" for variable, law in prior["distributions"].items())
    return f"The prior was {name}: {laws}. Types of effect: {', '.join(types)}."


def sampling_sentence(summary: dict[str, Any]) -> str:
    settings, checks = summary["settings"], summary["convergence"]
    tuning = f" after {settings['tune']:,} of tuning" if "tune" in settings else ""
    thinning = f", thinned by {settings['thinning']}" if settings.get("thinning", 1) > 1 else ""
    return (
        f"The posterior was sampled by {counted(checks['chains'], 'Markov chain')} of "
        f"{counted(checks['draws'], 'draw')}{tuning}{thinning}, with seed {summary['seed']}."
    )
