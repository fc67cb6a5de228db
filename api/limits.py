"""The stated limits. It imports nothing heavy, so that a refusal is quick."""

from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .data.errors import InputError
from .data.sizes import MOST_COVARIATES, MOST_SAMPLES, MOST_VARIANTS

if TYPE_CHECKING:
    from .data.cohort import Cohort

MOST_SLOTS = 4096
MOST_THREADS = 1024
MOST_STORED_DRAWS, MOST_STORED_BYTES = 10_000_000, 2_000_000_000
MOST_SPREAD = 1e60  # The variance of a variance is a fourth power, which must stay finite.
# The least and the most of each setting. Where both are integers, it must be one.
RANGES: dict[str, tuple[float, float]] = {
    "chains": (1, 256),
    "tune": (0, 10_000_000),
    "draws": (1, MOST_STORED_DRAWS),
    "time_limit": (0.001, float("inf")),
    "seed": (0, 2**63 - 1),
    "threads": (1, MOST_THREADS),
    "permutations": (0, 1_000_000),
    "min_genotype_count": (0, MOST_SAMPLES),
    "slots": (1, MOST_SLOTS),
    "expected_loci": (1e-6, MOST_SLOTS),
    "loci_variance": (1e-6, 1e12),
    "heritability": (1e-6, 0.999999),
    "expected_pairs": (1e-6, MOST_SLOTS),
    "prevalence": (1e-6, 0.999999),
    "cost": (0.001, 0.999),
    "alpha": (1e-9, 0.25),
    "max_absent": (0.0, 1.0),
}


def check_settings(settings: Mapping[str, Any]) -> None:
    """Refuse any that is outside its range. None stands for a default."""
    for name, (least, most) in RANGES.items():
        whole, value = isinstance(least, int), settings.get(name)
        is_number = isinstance(value, Integral if whole else Real)
        if value is None or (is_number and least <= value <= most):
            continue
        raise InputError(
            f"--{name.replace('_', '-')} (`{name}` in Python) must be a {'whole ' * whole}number "
            f"from {least:,} to {most:,}, but it is {value!r}."
        )
    if (stored := (settings.get("chains") or 0) * (settings.get("draws") or 0)) > MOST_STORED_DRAWS:
        raise InputError(
            f"--chains times --draws is {stored:,}, and the limit is {MOST_STORED_DRAWS:,}. "
            "Without --draws a run goes on until it converges, and thins its draws as it must."
        )


def check_stored(size: int) -> None:
    """Refuse a run whose stored liabilities and latent calls would take so many bytes."""
    if size > MOST_STORED_BYTES:
        raise InputError(
            f"The draws would take {size / 1e9:.1f} GB, and the limit is "
            f"{MOST_STORED_BYTES / 1e9:g}. Each draw holds its loci's missing or uncertain calls, "
            "and for a binary or ordinal trait every sample's liability. Without --draws a run "
            "thins them as it must. If that is still too much, choose fewer samples with --keep, "
            "or give --quantitative."
        )


def check_files(**paths: Path | None) -> None:
    """Refuse, by flag, a missing file that would otherwise be opened only after the genotypes."""
    for name, path in paths.items():
        if path and not path.is_file():
            raise InputError(f"--{name} names {path}, which is not a file.")


def check_size(cohort: "Cohort") -> None:
    for count, most, what, way_out in (
        (cohort.sample_count, MOST_SAMPLES, "samples", "--keep"),
        (cohort.variant_count, MOST_VARIANTS, "variants", "--maf, --chr or --extract"),
        (len(cohort.covariate_names), MOST_COVARIATES, "covariate columns", "--covar-name"),
    ):
        if count > most:
            raise InputError(
                f"There are {count:,} {what}, and the limit is {most:,}. "
                f"Choose fewer with {way_out}."
            )
    spread = cohort.trait.max() - cohort.trait.min()
    if spread and not 1 / MOST_SPREAD <= spread <= MOST_SPREAD:
        raise InputError(
            f"Trait {cohort.trait_name} spans {spread:.3g}, and the limits are {1 / MOST_SPREAD:g} "
            f"and {MOST_SPREAD:g}. Give it in other units."
        )
