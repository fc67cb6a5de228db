"""The single-SNP scan in one call."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, overload

import numpy as np
import polars as pl

from .analysis.permutations import Permutations, permute
from .analysis.scan_scores import Scorer
from .analysis.scan_summary import ScanSummary
from .analysis.scan_table import Rows, shared_passes, table_blocks
from .cautions import guarded
from .data.cohort import Cohort
from .data.fingerprints import digest, fingerprints
from .limits import check_settings, check_size
from .models.codings import MIN_GENOTYPE_COUNT
from .models.scan_prior import ScanPrior


@dataclass(frozen=True, eq=False)
class ScanResult:
    table: pl.DataFrame  # a row for each variant, as in scan.tsv
    summary: dict[str, Any]
    permutations: Permutations | None
    cohort: Cohort


@dataclass(frozen=True)
class ScanSettings:
    prior: ScanPrior
    min_genotype_count: int
    permutations: int
    seed: int
    threads: int | None

    def __post_init__(self) -> None:
        check_settings(vars(self))

    def as_dict(self) -> dict[str, Any]:
        prior = {name: np.asarray(value).tolist() for name, value in asdict(self.prior).items()}
        return asdict(self) | {"prior": prior}


@overload
def scan(cohorts: Cohort, /, **settings: Any) -> ScanResult: ...
@overload
def scan(cohorts: Sequence[Cohort], /, **settings: Any) -> list[ScanResult]: ...
def scan(  # type: ignore[misc]
    cohorts: Cohort | Sequence[Cohort],
    /,
    *,
    prior: ScanPrior | None = None,
    min_genotype_count: int = MIN_GENOTYPE_COUNT,
    permutations: int = 0,
    seed: int = 0,
    threads: int | None = None,
    keep_outliers: bool = False,
) -> ScanResult | list[ScanResult]:
    """Compare five genetic models with the null at every variant.

    Args:
        cohorts: A cohort, or one for each trait, which gives a list of results.
        prior: The hyperparameters and prior odds.
        min_genotype_count: With fewer minor homozygotes, only the additive model is fitted.
        permutations: How many permuted traits to scan, for false positive rates and thresholds.
        seed: Of the permutations.
        threads: All available cores by default. Results do not depend on it.
        keep_outliers: Analyse a trait with outliers or a long tail as it is. See `guard_outliers`.
    """
    settings = ScanSettings(prior or ScanPrior(), min_genotype_count, permutations, seed, threads)
    listed = [cohorts] if isinstance(cohorts, Cohort) else list(cohorts)
    for cohort in listed:
        check_size(cohort)
        cohort.check_trait(f"The trait {cohort.trait_name}")
    listed = [guarded(cohort, keep_outliers) for cohort in listed]
    blocks: list[list[pl.DataFrame]] = [[] for _ in listed]
    outcomes = stream_scan(listed, settings, lambda trait, rows: blocks[trait].append(rows.table()))
    results = [
        ScanResult(pl.concat(table), *outcome, cohort)
        for table, outcome, cohort in zip(blocks, outcomes, listed, strict=True)
    ]
    return results[0] if isinstance(cohorts, Cohort) else results


def stream_scan(
    cohorts: Sequence[Cohort], settings: ScanSettings, receive: Callable[[int, Rows], None]
) -> list[tuple[dict[str, Any], Permutations | None]]:
    """Hand each block of rows to `receive` with its cohort's position, and keep only summaries."""
    scorer = Scorer.of(settings.prior, settings.min_genotype_count)
    summaries = [ScanSummary() for _ in cohorts]
    identities = _fingerprints(cohorts)  # First, so that its buffers do not add to the scan's.
    for position, rows in table_blocks(cohorts, scorer, settings.threads):
        summaries[position].add(rows)
        receive(position, rows)
    outcomes = []
    for cohort, found, hashes in zip(cohorts, summaries, identities, strict=True):
        summary, null = _describe(cohort, hashes) | found.as_dict(), None
        if settings.permutations:
            null = permute(cohort, scorer, settings.permutations, settings.seed, settings.threads)
            summary["permutations"] = null.summary()
        outcomes.append((summary | {"settings": settings.as_dict()}, null))
    return outcomes


def _fingerprints(cohorts: Sequence[Cohort]) -> list[dict[str, str]]:
    """The traits of a pass share all else, which is slow to hash."""
    hashes: dict[int, dict[str, str]] = {}
    for positions in shared_passes(cohorts):
        shared = fingerprints(cohorts[positions[0]])
        hashes |= {at: shared | {"trait": digest(cohorts[at].trait)} for at in positions}
    return [hashes[at] for at in range(len(cohorts))]


def _describe(cohort: Cohort, hashes: dict[str, str]) -> dict[str, Any]:
    return {
        "trait": cohort.trait_name,
        "samples": cohort.sample_count,
        "variants": cohort.variant_count,
        "input": cohort.accounting(),
        "fingerprints": hashes,
    }
