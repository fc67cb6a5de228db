"""Plots of results. Each is a matplotlib figure, which a notebook shows and `savefig` saves."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from .analysis.plots import chains, comparisons, crosses, genome, hits, priors, surface
from .reporting import findings_of, of_cross

if TYPE_CHECKING:
    from pymc import Model
    from xarray import DataTree

    from .analysis.comparison import Comparison
    from .scanning import ScanResult

_PRIOR_DRAWS = 2000


def plot_manhattan(result: "DataTree | ScanResult") -> Figure:
    """A fit's inclusion probabilities, or a scan's Bayes factors, along the genome."""
    return genome.manhattan(findings_of(result))


def plot_qq(result: "DataTree | ScanResult") -> Figure:
    """The p-values of the additive single-variant test, against those of no association."""
    return genome.qq(findings_of(result))


def plot_region(result: "DataTree | ScanResult", variant: str | None = None) -> Figure:
    """The evidence around a variant, with LD and credible sets, and the trait by its genotype.

    `variant` is an ID, by default the strongest finding's. A scan takes any. A fit takes the
    `lead_variant` of a leading region: one of the 50 most probable findings, or the top 3.
    """
    findings = findings_of(result)
    return hits.region(findings, findings.hit(findings.choose(variant)))


def plot_genotypes(result: "DataTree | ScanResult", variant: str | None = None) -> Figure:
    """The trait by a variant's genotype, adjusted for covariates. `variant` is `plot_region`'s."""
    findings = findings_of(result)
    return hits.by_genotype(findings, findings.hit(findings.choose(variant)))


def plot_profile(result: "DataTree", family: str = "main") -> Figure:
    """A cross's inclusion profile by kind of effect, with its peaks and their threshold.

    `family` is "main", "pairs", or "by_" and the name of an environment.
    """
    return crosses.profile(of_cross(result), family)


def plot_surface(result: "DataTree") -> Figure:
    """The probability that two loci of a cross interact, for every pair."""
    return surface.surface(of_cross(result))


def plot_effects(result: "DataTree") -> Figure:
    """The trait by genotype at a cross's declared QTL and its leading pairs."""
    return crosses.effects(of_cross(result))


def plot_bayes_error(result: "DataTree") -> Figure:
    """A cross's Bayes error, pFDR and pFNR against the threshold, for each family of effects."""
    return crosses.bayes_error(of_cross(result))


def plot_prior(model: "Model", seed: int = 0) -> Figure:
    """What a model's prior implies for heritability, the number of loci and their effects."""
    from .analysis.implications import prior_implications

    return priors.prior(prior_implications(model, _PRIOR_DRAWS, seed))


def plot_posterior(result: "DataTree") -> Figure:
    """A fit's posterior, over its prior."""
    return priors.prior_and_posterior(result)


def plot_traces(result: "DataTree", var_names: Sequence[str] = tuple(chains.NAMES)) -> Figure:
    """Each chain's draws of some scalars of the posterior."""
    return chains.traces(result, var_names)


def plot_chains(result: "DataTree") -> Figure:
    """Each chain's probabilities against those of the other chains."""
    return chains.chain_against_chain(result)


def plot_acceptance(result: "DataTree") -> Figure:
    """The share of each kind of move that was accepted."""
    from .analysis.diagnosis import diagnose

    return chains.acceptance(diagnose(result).moves)


def plot_posteriors(comparison: "Comparison") -> Figure:
    """The posteriors of `compare_priors`, over one another."""
    return comparisons.posteriors(comparison)


def plot_changes(comparison: "Comparison") -> Figure:
    """Each prior's probability of the 20 regions on which the priors differ most."""
    return comparisons.regions(comparison)
