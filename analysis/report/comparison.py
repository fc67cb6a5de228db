"""The report of a comparison of priors."""

from functools import partial

import polars as pl

from ..comparison import Comparison
from ..evidence import LEAST_BAYES_FACTOR
from ..findings import LIKELY
from ..plots import comparisons
from ..region_changes import NOTABLE, STRONG
from ..results import summary
from .page import Banner, Column, Page, Picture, Section, Table, Tile, counted
from .runs import prior_sentence, sampling_sentence
from .sections import data_line, data_paragraph

_MOST_ROWS = 120
_PRIOR = Column("Prior", "{prior}", numeric=False)
_QUANTITIES = {
    "heritability": "Heritability",
    "heritability_dominance": "Of which dominance",
    "heritability_polygenic": "Of which polygenic",
    "heritability_population": "Heritability in the population",
    "model_size": "Number of loci",
}
_COUNT, _SHARE = {"digits": 2, "interval_digits": 0}, {"digits": 4, "interval_digits": 3}
_QUANTITY = Column("Quantity", "{quantity}", numeric=False)
_POSTERIOR_COLUMNS = (
    _QUANTITY,
    _PRIOR,
    Column("Mean", "{mean:.{digits}f}"),
    Column("Monte Carlo error", "{error:.{digits}f}"),
    Column("95% interval", "{lower:.{interval_digits}f} to {upper:.{interval_digits}f}"),
)
_CHANGE_COLUMNS = (
    Column("Region", "{name}", numeric=False),
    _PRIOR,
    Column("Lead variant", "{lead_variant}", numeric=False),
    Column("Probability (error)", "{probability:.3f} ({error:.3f})"),
    Column("Conclusion", "{conclusion}", numeric=False),
)
_PREDICTIVE_COLUMNS = (
    _PRIOR,
    Column("elpd (SE)", "{elpd:.1f} ({se:.1f})"),
    Column("Difference (SE)", "{elpd_diff:.1f} ({dse:.1f})"),
    Column("Stacking weight", "{weight:.2f}"),
    Column("Samples refitted", "{refitted:,}"),
    Column("Clearly worse", "{worse}", numeric=False),
)
_BAYES_FACTOR_COLUMNS = (
    _PRIOR,
    Column("Against", "{against}", numeric=False),
    Column("log₁₀ BF", "{log10_bf:.2f}"),
    Column("Its error", "{error:.2f}"),
)
_SENSITIVITY_COLUMNS = (
    _QUANTITY,
    _PRIOR,
    Column("To the prior", "{prior_sensitivity:.3f}"),
    Column("To the likelihood", "{likelihood_sensitivity:.3f}"),
    Column("Most influential prior", "{most_sensitive_to}", numeric=False),
    Column("Diagnosis", "{diagnosis}", numeric=False),
)


def comparison_page(comparison: Comparison) -> Page:
    summaries = {name: summary(result) for name, result in comparison.results.items()}
    account = next(iter(summaries.values()))["data"]
    changed = comparison.regions.filter(pl.col("changed").any().over("name"))
    methods = [
        f"“{name}”. {prior_sentence(comparison.results[name], each)} {sampling_sentence(each)}"
        for name, each in summaries.items()
    ]
    sections = [
        Section("Regions", _regions(comparison, changed)),
        Section(
            "Posteriors",
            [
                Picture(
                    partial(comparisons.posteriors, comparison),
                    "Each prior's posterior",
                    "Each is scaled to the same height, and its top 1% is left out.",
                ),
                Table(_POSTERIOR_COLUMNS, _by_quantity(comparison.posteriors)),
            ],
        ),
        Section("Which prior the data favour", _evidence(comparison)),
        Section("Sensitivity", _sensitivity(comparison)),
        Section("Methods", [*methods, data_paragraph(account)]),
    ]
    tiles = [
        Tile(
            f"Heritability under “{name}”",
            f"{each['heritability']['mean']:.3f}",
            f"from {each['model_size']['mean']:.1f} loci",
        )
        for name, each in summaries.items()
    ]
    converged = all(each["converged"] for each in summaries.values())
    verdict = _verdict(comparison, changed["name"].n_unique(), converged)
    return Page("compare", account["trait"]["name"], data_line(account), verdict, tiles, sections)


def _verdict(comparison: Comparison, changes: int, converged: bool) -> Banner:
    if not converged:
        return Banner("bad", "Not converged. Do not rely on this comparison.", comparison.notes)
    headline = "No region's conclusion depends on the prior."
    if changes:
        headline = f"The conclusion depends on the prior in {counted(changes, 'region')}."
    lines = []
    if len(predictive := comparison.predictive):
        worse = ", ".join(f"“{name}”" for name in predictive.filter("worse")["prior"])
        lines.append(
            f"“{predictive['prior'][0]}” predicts best, and clearly better than {worse}."
            if worse
            else "No prior predicts clearly better than another."
        )
    tone = "caution" if changes or comparison.notes else "good"
    return Banner(tone, headline, [*lines, *comparison.notes])


def _regions(comparison: Comparison, changed: pl.DataFrame) -> list[str | Picture | Table]:
    if comparison.regions.is_empty():
        return [f"No region reaches a probability of {NOTABLE} under any prior."]
    picture = Picture(
        partial(comparisons.regions, comparison),
        "Each region's probability under each prior",
        f"Of the regions that reach {NOTABLE}, those on which the priors differ most, with two "
        "Monte Carlo errors on each side. A red name marks a changed conclusion.",
    )
    caption = (
        f"A region is likely from {LIKELY}, and strong from {STRONG}, but unsupported if its Bayes "
        f"factor is below {LEAST_BAYES_FACTOR}. A conclusion has changed if it is not the first "
        "prior's, and the difference is beyond Monte Carlo error. Every region is in "
        "comparison_regions.tsv."
    )
    table = Table(_CHANGE_COLUMNS, changed.head(_MOST_ROWS).to_dicts(), caption)
    return [picture, table] if len(changed) else [picture]


def _by_quantity(rows: pl.DataFrame) -> list[dict]:
    return [
        row | {"quantity": title} | (_COUNT if name == "model_size" else _SHARE)
        for name, title in _QUANTITIES.items()
        for row in rows.filter(quantity=name).to_dicts()
    ]


def _evidence(comparison: Comparison) -> list[str | Table]:
    parts: list[str | Table] = []
    if len(comparison.predictive):
        rows = comparison.predictive.with_columns(
            pl.col("worse").replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
        )
        caption = (
            "Leave-one-out cross-validation, the best first. The elpd is the expected log "
            "predictive density of the samples, and the difference is from the best."
        )
        parts.append(Table(_PREDICTIVE_COLUMNS, rows.to_dicts(), caption))
    if len(known := comparison.bayes_factors.drop_nulls("log10_bf").drop_nans("log10_bf")):
        caption = "Bayes factors between priors. A positive logarithm favours the first of the two."
        parts.append(Table(_BAYES_FACTOR_COLUMNS, known.to_dicts(), caption))
    noted = comparison.bayes_factors.drop_nulls("note").to_dicts()
    return [*parts, *("“{prior}” against “{against}”. {note}".format(**row) for row in noted)]


def _sensitivity(comparison: Comparison) -> list[Table]:
    caption = (
        "How far each posterior moves when its prior or its likelihood is raised to a power near "
        "1. A value above 0.05 is worth a look."
    )
    rows = _by_quantity(comparison.sensitivity)
    return [Table(_SENSITIVITY_COLUMNS, rows, caption)] if rows else []
