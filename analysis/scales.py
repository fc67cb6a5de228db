"""What a result's effects and heritability are measured on, in words. Each reads its summary."""

from typing import Any

type Summary = dict[str, Any]

_PARTS = {
    "heritability_sparse": "From the included loci",
    "heritability_polygenic": "From the polygenic background",
    "heritability_population": "In the population, at a prevalence of {prevalence:g}",
}


def on_liability(summary: Summary) -> bool:
    return summary.get("scale") == "liability"


def heritability_title(summary: Summary) -> str:
    return "Heritability on the liability scale" if on_liability(summary) else "Heritability"


def effect_units(summary: Summary) -> str:
    return "residual SDs of the liability" if on_liability(summary) else "the trait's units"


def heritability_parts(summary: Summary) -> dict[str, dict[str, float]]:
    """The further estimates that this result has, by title."""
    return {
        title.format(**summary["settings"]): summary[name]
        for name, title in _PARTS.items()
        if name in summary
    }


def scale_sentences(summary: Summary) -> list[str]:
    if not on_liability(summary):
        return []
    sentences = [f"Effects are in {effect_units(summary)} (a probit model)."]
    if summary["data"]["trait"]["type"] == "binary" and "heritability_population" not in summary:
        sentences.append("If cases were oversampled, --prevalence corrects the heritability.")
    return sentences
