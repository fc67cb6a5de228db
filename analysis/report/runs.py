"""What the reports of sampled results share."""

from functools import partial
from typing import Any

from ..convergence import MAX_REGION_ERROR, MAX_RHAT, MAX_VARIANT_ERROR, MIN_CHAINS, MIN_ESS
from ..diagnosis import diagnose
from ..plots import chains, priors
from ..scales import heritability_parts, heritability_title, on_liability, scale_sentences
from .page import Banner, Column, Picture, Section, Table, Tile, counted, filled
from .sections import data_paragraph, details

_ESTIMATE = Column("Mean", "{mean:z.3f}"), Column("95% interval", "{lower:z.3f} to {upper:z.3f}")
_CHECK_COLUMNS = (
    Column("Quantity", "{name}", numeric=False),
    Column("R-hat", "{rhat:.3f}"),
    Column("Bulk ESS", "{ess_bulk:,.0f}"),
    Column("Tail ESS", "{ess_tail:,.0f}"),
)


def verdict(summary: dict[str, Any], warnings: list[str]) -> Banner:
    checks, warnings = (
        summary["convergence"],
        [*summary.get("failures", ()), *summary.get("cautions", ()), *warnings],
    )
    run = f"{counted(checks['chains'], 'chain')} of {counted(checks['draws'], 'draw')}"
    if summary["converged"]:
        return Banner("caution" if warnings else "good", f"Converged: {run}.", warnings)
    cause = " at the time limit" if summary["settings"].get("timed_out") else ""
    headline = f"Not converged{cause}: {run}. Do not rely on these results."
    return Banner("bad", headline, [*checks["problems"], *warnings])


def estimate_tile(
    title: str, estimate: dict[str, float], digits: int, interval_digits: int
) -> Tile:
    lower, upper = (f"{estimate[end]:.{interval_digits}f}" for end in ("lower", "upper"))
    return Tile(title, f"{estimate['mean']:.{digits}f}", f"95% interval {lower} to {upper}")


def heritability_tile(summary: dict[str, Any]) -> Tile:
    return estimate_tile(heritability_title(summary), summary["heritability"], 3, 3)


def scale_section(summary: dict[str, Any]) -> Section:
    """The heritability's parts, and a liability's cut points. Empty if the result has neither."""
    parts: list[str | Table] = []
    if shares := heritability_parts(summary):
        shares = {"In the analysed samples": summary["heritability"]} | shares
        parts.append(_estimates(heritability_title(summary), shares))
    if on_liability(summary):
        cuts = {name.replace("|", " | "): each for name, each in summary["cut_points"].items()}
        caption = "A sample's class is set by where its liability falls. 0 is the samples' mean."
        parts += [" ".join(scale_sentences(summary)), _estimates("Cut point", cuts, caption)]
    return Section("The liability scale" if on_liability(summary) else "Heritability", parts)


def _estimates(heading: str, by_name: dict[str, Any], caption: str = "") -> Table:
    rows = [estimate | {"name": name} for name, estimate in by_name.items()]
    return Table([Column(heading, "{name}", numeric=False), *_ESTIMATE], rows, caption)


def prior_section(result: Any, note: str) -> Section:
    caption = f"Each is scaled to the same height, and its top 1% is left out. {note}"
    title = "Prior and posterior" if "prior" in result else "Posterior"
    return Section(title, [Picture(partial(priors.prior_and_posterior, result), title, caption)])


def convergence_section(result: Any, summary: dict[str, Any]) -> Section:
    checks, diagnosis = summary["convergence"], diagnose(result)
    rows = [{"name": chains.NAMES.get(name, name)} | row for name, row in checks["scalars"].items()]
    errors = [
        filled(f"{{error:.3f}} for a {unit}, at {{name}}", checks[f"worst_{kind}"])
        for kind, unit in chains.units(result).items()
    ]
    rule = (
        f"The largest Monte Carlo error of a probability is {', and '.join(errors)}. A run has "
        f"converged with {MIN_CHAINS} or more chains, R-hat at most {MAX_RHAT}, an ESS of at least "
        f"{MIN_ESS}, errors of at most {MAX_REGION_ERROR} and {MAX_VARIANT_ERROR}, and no "
        "divergence. A variable with several elements has its worst figures."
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


def methods_section(paragraph: str, summary: dict[str, Any]) -> Section:
    folded = [
        details(name.capitalize(), summary.get(name, {}))
        for name in ("settings", "inputs", "versions")
    ]
    return Section("Methods", [paragraph, data_paragraph(summary["data"]), *folded])


def likelihood_sentences(summary: dict[str, Any]) -> str:
    """How the model differs from a plain linear one. It ends in a space, or is empty."""
    probit = "The trait's classes were intervals of a normal liability, with learned cut points. "
    polygenic = "A polygenic background, with the samples' kinship as its covariance, was added. "
    return probit * on_liability(summary) + polygenic * ("heritability_polygenic" in summary)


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
