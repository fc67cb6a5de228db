"""The report of a fit to a cross."""

import math
from functools import partial
from typing import Any

import polars as pl

from ...data.inheritance import KINDS
from ..bayes_error import MAX_PFDR
from ..crosses.close_ups import MOST_PAIRS, MOST_QTL
from ..crosses.term_draws import MAIN, PAIR
from ..plots import crosses, surface
from ..privacy import withheld
from ..results import as_frame, summary, table
from ..scales import effect_units
from ..small_groups import large_classes
from .page import Column, Page, Picture, Section, Table, Tile, counted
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
from .sections import data_line

_MOST_ROWS, _ARCHITECTURES = 50, 5
_EFFECT = "{effect:z.{digits}f} ({effect_sd:.{digits}f})"
_EVIDENCE = (
    Column("Probability", "{probability:.3f}"),
    Column("log₁₀ BF", "{bound}{log10_bf:.1f}"),
)
_QTL_COLUMNS = (
    Column("Chromosome@cM", "{chromosome}@{peak_cm:.1f}", numeric=False),
    Column("95% interval", "{lower_cm:.1f} to {upper_cm:.1f}"),
    Column("Nearest marker", "{nearest_marker}", numeric=False),
    Column("Effect", "{acts}", numeric=False),
    *_EVIDENCE,
)
_PAIR_COLUMNS = (
    Column(
        "Pair", "{chromosome_1}@{peak_cm_1:.1f} by {chromosome_2}@{peak_cm_2:.1f}", numeric=False
    ),
    Column("Standing", "{standing}", numeric=False),
    *_EVIDENCE,
)
_ENVIRONMENT_COLUMNS = (
    Column("Environment", "{environment}", numeric=False),
    *_EVIDENCE,
    Column("Effect (SD)", _EFFECT),
    Column("Probability of an interaction", "{probability_interaction:.3f}"),
)
_THRESHOLD_COLUMNS = (
    Column("Family", "{family}", numeric=False),
    Column("Declared", "{declared}"),
    Column("Threshold", "{threshold:.2f}"),
    Column("pFDR", "{pfdr:.3f}"),
    Column("pFNR", "{pfnr:.4f}"),
)
_KIND_COLUMNS = (
    Column("Kind of effect", "{kind}", numeric=False),
    Column("Heritability", "{mean:z.3f}"),
    Column("95% interval", "{lower:z.3f} to {upper:z.3f}"),
)
_ARCHITECTURE_COLUMNS = (
    Column("Architecture", "{pattern}", numeric=False),
    Column("QTL", "{qtl_count}"),
    Column("Probability", "{probability:.3f}"),
)
_KIND_NAMES = {"a": "additive", "d": "dominance", "E": "environment"}


def cross_page(result: Any) -> Page:
    found, known = summary(result), crosses.families(result)
    spread = found["residual_variance"]["mean"] ** 0.5
    digits = max(2 - math.floor(math.log10(spread)), 0)  # of the effects
    qtl, pairs, environments = (
        table(result, name).with_columns(digits=digits) for name in ("qtl", "pairs", "environments")
    )
    sections = [
        Section(
            "Findings",
            [
                _qtl_table(qtl, found["data"], effect_units(found)),
                *([_pair_table(pairs)] if "pairs" in known else []),
                *_environment_table(environments),
            ],
        ),
        scale_section(found),
        Section("Across the genome", _profiles(result)),
        Section("Trait by genotype", _effects(result)),
        Section("Architecture", _architecture(result, found)),
        Section("Thresholds", _thresholds(result, found["bayes_error"])),
        prior_section(result, "Loci within 10 cM of each other count as one."),
        convergence_section(result, found),
        methods_section(_methods(result, found), found),
    ]
    declared = f"and {counted(int(pairs['declared'].sum()), 'pair')}" if "pairs" in known else ""
    tiles = [
        Tile("Declared intervals", f"{len(qtl):,}", declared),
        estimate_tile("Number of QTL", found["model_size"], 1, 0),
        heritability_tile(found),
    ]
    account = found["data"]
    subtitle = f"{KINDS[account['cross']].capitalize()} · {data_line(account)}"
    return Page("fit", account["trait"]["name"], subtitle, verdict(found, []), tiles, sections)


def _rows(rows: pl.DataFrame, **more: pl.Expr) -> list[dict[str, Any]]:
    bound = pl.when(probability=1).then(pl.lit("≥ ")).otherwise(pl.lit(""))
    return rows.head(_MOST_ROWS).with_columns(bound=bound, **more).to_dicts()


def _effect_columns(rows: pl.DataFrame, kinds: tuple[str, ...]) -> list[Column]:
    return [
        Column(f"{kind} (SD)", _EFFECT.replace("effect", f"effect_{kind}"))
        for kind in kinds
        if f"effect_{kind}" in rows
    ]


def _qtl_table(qtl: pl.DataFrame, account: dict[str, Any], units: str) -> Table | str:
    if qtl.is_empty():
        return "No QTL is declared."
    first, *_, last = account["genotypes"]
    coding = f"a is the mean of {last} less that of {first}"
    if account["cross"] == "f2":
        coding = f"a is half the step from {first} to {last}, and d the heterozygote's excess"
    caption = (
        f"The declared intervals. On an autosome {coding}, in {units}, given that the "
        "QTL is there. Everything is in qtl.tsv and profile.tsv."
    )
    rows = _rows(qtl, acts=("by " + pl.col("environment")).fill_null("main"))
    return Table([*_QTL_COLUMNS, *_effect_columns(qtl, MAIN)], rows, caption)


def _pair_table(pairs: pl.DataFrame) -> Table | str:
    if pairs.is_empty():
        return "No interacting pair is declared or suggestive."
    caption = (
        "Interacting pairs. A suggestive one has a Bayes factor of 10 or more, but is not probable "
        "enough to be declared. Intervals are in pairs.tsv."
    )
    standing = pl.when("declared").then(pl.lit("declared")).otherwise(pl.lit("suggestive"))
    columns = [*_PAIR_COLUMNS, *_effect_columns(pairs, PAIR)]
    return Table(columns, _rows(pairs, standing=standing), caption)


def _environment_table(environments: pl.DataFrame) -> list[Table]:
    caption = "Each environment's own effect. It and its interactions are per SD of its values."
    return [Table(_ENVIRONMENT_COLUMNS, _rows(environments), caption)] if len(environments) else []


def _profiles(result: Any) -> list[str | Picture]:
    known = crosses.families(result)
    parts: list[str | Picture] = [
        f"A line sums the inclusion probabilities within {crosses.WINDOW:g} cM, up to 1. A band is "
        "a peak, as high as the probability that it holds a QTL, and is declared if it reaches the "
        "dashed threshold. Ticks are markers.",
        *(
            Picture(
                partial(crosses.profile, result, family),
                f"Profile: {crosses.family_title(family)}",
                "Each pair counts at both of its loci." if family == "pairs" else "",
            )
            for family in known
        ),
    ]
    if "pairs" in known:
        caption = (
            f"The inclusion probabilities of pairs, summed within {crosses.WINDOW:g} cM of both "
            f"loci. Rings mark the first {MOST_PAIRS} pairs: red if declared, and otherwise grey."
        )
        parts.append(Picture(partial(surface.surface, result), "The surface of pairs", caption))
    return parts


def _effects(result: Any) -> list[Picture]:
    caption = (
        "The mean of the trait, adjusted for any covariates, with its 95% interval, above the "
        f"expected number of samples; for at most {MOST_QTL} QTL and {MOST_PAIRS} pairs. Colours "
        "are the second locus's genotypes, or the environment below and above its mean. On X, the "
        "classes have less and more of the second parent, within each sex and direction."
    )
    picture = Picture(partial(crosses.effects, result), "The trait by genotype", caption)
    return [picture] if len(large_classes(as_frame(result["class_means"]))) else []


def _architecture(result: Any, found: dict[str, Any]) -> list[Table]:
    shares = [
        estimate | {"kind": f"{kind}: {' by '.join(_KIND_NAMES[letter] for letter in kind)}"}
        for name, estimate in found.items()
        if (kind := name.removeprefix("heritability_")) != name and set(kind) <= set(_KIND_NAMES)
    ]
    patterns = table(result, "architectures").head(_ARCHITECTURES).to_dicts()
    caption = "The most probable: the chromosome of each QTL, then the interactions."
    note = "A kind's share includes its covariance with the others, so it can fall below 0."
    return [Table(_KIND_COLUMNS, shares, note), Table(_ARCHITECTURE_COLUMNS, patterns, caption)]


def _thresholds(result: Any, chosen: dict[str, Any]) -> list[Table | Picture]:
    rows = [
        row | {"family": crosses.family_title(name)} for name, row in chosen["families"].items()
    ]
    tests = (
        "pFDR is the expected share of false discoveries, and pFNR the share of the other tests "
        "that hide a QTL. The map holds {tests:,.0f} effective tests of {width:.2f} cM each, which "
        "matches a LOD threshold of {lod:.2f}."
    ).format(**chosen["effective_tests"])
    caption = (
        f"The Bayes error is {chosen['cost']:g} pFDR + {1 - chosen['cost']:g} pFNR. Red marks its "
        f"least value among the thresholds that keep pFDR within {MAX_PFDR} and leave out no clear "
        "peak. Every operating characteristic is in thresholds.tsv."
    )
    picture = Picture(partial(crosses.bayes_error, result), "The Bayes error", caption)
    return [Table(_THRESHOLD_COLUMNS, rows, tests), picture]


def _methods(result: Any, found: dict[str, Any]) -> str:
    account, versions = found["data"], found["versions"]
    sampled = "latent_calls" in result["slots"] or "slots" in withheld(result)
    return (
        f"Multiple QTL were mapped over {account['loci']:,} markers and pseudomarkers on "
        f"{counted(account['chromosomes'], 'chromosome')}, by Bayesian model selection with "
        f"bayesloci {versions['bayesloci']} and PyMC {versions['pymc']}. Genotypes were "
        f"{'sampled' if sampled else 'replaced by their expectations'}, given the markers. "
        f"{likelihood_sentences(found)}{prior_sentence(result, found)} {sampling_sentence(found)} "
        "Each family of effects was declared at the threshold of least Bayes error (Shriner 2009)."
    )
