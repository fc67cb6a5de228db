"""A result in a few lines."""

import polars as pl
import xarray as xr

from .analysis.results import summary, table

_SHOWN, _LIKELY = 15, 0.5


def closing_lines(result: xr.DataTree) -> list[str]:
    found = summary(result)
    run = "{chains} chains of {draws:,} draws".format(**found["convergence"])
    if found["converged"]:
        verdict = f"Converged: {run}."
    else:
        cause = " at the time limit" if found["settings"].get("timed_out") else ""
        verdict = f"NOT CONVERGED{cause}: {run}. Do not rely on these results."
    regions = table(result, "regions").filter(pl.col("probability") >= _LIKELY)
    lines = [
        verdict,
        "Heritability: {mean:.3f} (95% interval {lower:.3f} to {upper:.3f}), ".format(
            **found["heritability"]
        )
        + "of which dominance {mean:.3f}.".format(**found["heritability_dominance"]),
        "Loci: {mean:.1f} (95% interval {lower:.0f} to {upper:.0f}).".format(**found["model_size"]),
        f"Regions with a probability of at least {_LIKELY}: {len(regions)}.",
    ]
    leading = regions.sort("probability", "expected_count", descending=True).head(_SHOWN)
    for region in leading.iter_rows(named=True):
        place = "{chromosome}:{start:,}-{end:,}".format(**region)
        template = (
            "probability {probability:.3f}  lead {lead_variant} ({lead_pip:.2f}, {best_type})"
        )
        lines.append(f"  {place:<28} {template.format(**region)}")
    return lines + [f"  and {len(regions) - _SHOWN} more in regions.tsv"] * (len(regions) > _SHOWN)
