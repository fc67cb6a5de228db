"""A result in a few lines."""

import xarray as xr

from .analysis.evidence import LEAST_BAYES_FACTOR, is_finding
from .analysis.findings import LIKELY
from .analysis.results import is_cross, summary, table, table_names
from .analysis.scales import heritability_parts, heritability_title, scale_sentences

_SHOWN = 15
_SHARE = "{mean:.3f} (95% interval {lower:.3f} to {upper:.3f})"
_SIZE = "{mean:.1f} (95% interval {lower:.0f} to {upper:.0f})."


def closing_lines(result: xr.DataTree) -> list[str]:
    found = summary(result)
    run = "{chains} chains of {draws:,} draws".format(**found["convergence"])
    if found["converged"]:
        verdict = f"Converged: {run}."
    else:
        cause = " at the time limit" if found["settings"].get("timed_out") else ""
        verdict = f"NOT CONVERGED{cause}: {run}. Do not rely on these results."
    if not table_names(result):
        return [verdict]
    return [verdict, *(_cross_lines if is_cross(result) else _cohort_lines)(result, found)]


def _heritability_lines(found: dict, ending: str) -> list[str]:
    parts = heritability_parts(found)
    return [
        f"{heritability_title(found)}: {_SHARE.format(**found['heritability'])}{ending}",
        *(f"  {title}: {_SHARE.format(**estimate)}." for title, estimate in parts.items()),
        *scale_sentences(found),
    ]


def _cross_lines(result: xr.DataTree, found: dict) -> list[str]:
    qtl, pairs = table(result, "qtl"), table(result, "pairs").head(_SHOWN)
    lines = [
        *_heritability_lines(found, "."),
        "QTL: " + _SIZE.format(**found["model_size"]),
        f"Declared intervals: {len(qtl)}.",
    ]
    for row in qtl.iter_rows(named=True):
        place = "{chromosome}@{peak_cm:.1f} ({lower_cm:.0f} to {upper_cm:.0f} cM)".format(**row)
        by = f"  by {row['environment']}" if row["environment"] else ""
        lines.append(f"  {place:<28} probability {row['probability']:.3f}{by}")
    lines += ["Pairs:"] * bool(len(pairs))
    for row in pairs.iter_rows(named=True):
        place = "{chromosome_1}@{peak_cm_1:.1f} x {chromosome_2}@{peak_cm_2:.1f}".format(**row)
        standing = "declared" if row["declared"] else "suggestive"
        lines.append(f"  {place:<28} probability {row['probability']:.3f}  {standing}")
    return lines


def _cohort_lines(result: xr.DataTree, found: dict) -> list[str]:
    regions = table(result, "regions")
    regions = regions.filter(regions["declared"].to_numpy() | is_finding(regions))
    dominance = ", of which dominance {mean:.3f}.".format(**found["heritability_dominance"])
    lines = [
        *_heritability_lines(found, dominance),
        "Loci: " + _SIZE.format(**found["model_size"]),
        f"Regions with a Bayes factor of at least {LEAST_BAYES_FACTOR}, and a probability of at "
        f"least {LIKELY} or declared by the Bayes error (*): {len(regions)}.",
    ]
    leading = regions.sort("probability", "expected_count", descending=True).head(_SHOWN)
    for region in leading.iter_rows(named=True):
        place = "{chromosome}:{start:,}-{end:,}".format(**region)
        template = (
            "probability {probability:.3f}  type {best_type!s:<2}  "
            "lead {lead_variant} (pip {lead_pip:.2f})"
        )
        lines.append(
            f"{'*' if region['declared'] else ' '} {place:<28} {template.format(**region)}"
        )
    return lines + [f"  and {len(regions) - _SHOWN} more in regions.tsv"] * (len(regions) > _SHOWN)
