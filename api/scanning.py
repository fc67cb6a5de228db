"""The single-SNP scan in one call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, overload

import numpy as np
import polars as pl

from .analysis.scan.permutations import Permutations, Tally, null_distributions, permuted_tallies
from .analysis.scan.scores import Scorer
from .analysis.scan.summary import ScanSummary
from .analysis.scan.table import Rows, rows_of, shared_passes, table_blocks
from .cautions import announce_structure, guarded
from .data.cohort import Cohort
from .data.errors import InputError
from .data.fingerprints import digest, fingerprints
from .data.markers import repeatable_algebra
from .data.structure import plan_structure
from .data.workers import Workers
from .limits import check_settings, check_size
from .models.codings import MIN_GENOTYPE_COUNT
from .models.scan_prior import ScanPrior
from .spreading import Scheduler, workers_of


@dataclass(frozen=True, eq=False)
class ScanResult:
    """What `scan` returns. `permutations` is None unless some were asked for."""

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


type Outcome = tuple[dict[str, Any], Permutations | None]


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
    scheduler: Scheduler = None,
    keep_outliers: bool = False,
    structure: str = "auto",
    pcs: int = 0,
    kinship: Any = None,
) -> ScanResult | list[ScanResult]:
    """Compare five genetic models with the null at every variant.

    Args:
        cohorts: A cohort, or one for each trait, which gives a list of results.
        prior: The hyperparameters and prior odds.
        min_genotype_count: With fewer heterozygotes or minor homozygotes, a SNP is additive.
        permutations: How many permuted traits to scan, for false positive rates and thresholds.
        seed: Of the permutations.
        threads: All available cores by default. Results do not depend on it.
        scheduler: A Dask `Client`, or its scheduler's address, whose workers then do the scanning.
        keep_outliers: Analyse a trait with outliers or a long tail as it is. See `guard_outliers`.
        structure, pcs, kinship: The correction for relatives and ancestry. See `with_structure`.
    """
    settings = ScanSettings(prior or ScanPrior(), min_genotype_count, permutations, seed, threads)
    listed = [cohorts] if isinstance(cohorts, Cohort) else list(cohorts)
    for cohort in listed:
        check_size(cohort)
        cohort.check_trait(f"The trait {cohort.trait_name}")
    listed = [guarded(cohort, keep_outliers) for cohort in listed]
    planned = plan_structure(listed, structure, pcs, kinship, threads)
    listed = list(map(announce_structure, listed, planned))
    blocks: list[list[pl.DataFrame]] = [[] for _ in listed]
    outcomes = stream_scan(
        listed, settings, lambda trait, rows: blocks[trait].append(rows.table()), scheduler
    )
    results = [
        ScanResult(pl.concat(table), *outcome, cohort)
        for table, outcome, cohort in zip(blocks, outcomes, listed, strict=True)
    ]
    return results[0] if isinstance(cohorts, Cohort) else results


def stream_scan(
    cohorts: Sequence[Cohort],
    settings: ScanSettings,
    receive: Callable[[int, Rows], None],
    scheduler: Scheduler,
) -> list[Outcome]:
    """Hand each block of rows to `receive` with its cohort's position, and keep only summaries."""
    for cohort in cohorts:
        _check_combination(cohort, settings)
    plain = [at for at, cohort in enumerate(cohorts) if _is_plain(cohort)]
    with workers_of(scheduler, Workers(1, settings.threads)) as workers:
        found = _scan_together(
            [cohorts[at] for at in plain],
            settings,
            workers,
            lambda at, rows: receive(plain[at], rows),
        )
        outcomes = dict(zip(plain, found, strict=True))
        return [
            outcomes.get(at) or _scan_alone(cohort, settings, workers, partial(receive, at))
            for at, cohort in enumerate(cohorts)
        ]


def _is_polygenic(cohort: Cohort) -> bool:
    return bool(cohort.structure and cohort.structure.polygenic)


def _is_plain(cohort: Cohort) -> bool:
    return cohort.case is None and not _is_polygenic(cohort)


def _check_combination(cohort: Cohort, settings: ScanSettings) -> None:
    name, binary, polygenic = cohort.trait_name, cohort.case is not None, _is_polygenic(cohort)
    if cohort.ordinal and not binary:
        raise InputError(
            f"The scan has no model of the ordinal trait {name}, which `fit` has. Scan its levels "
            "as numbers, without --ordinal or --levels, or merge them into cases and controls."
        )
    if settings.prior.literal and not _is_plain(cohort):
        way_out = "--quantitative" if binary else "--structure pcs or none"
        raise InputError(
            "--literal-prior is for the paper's linear model of unrelated samples, but "
            f"{name} {'is binary' if binary else 'has a polygenic term'}. Leave it out, or give "
            f"{way_out}."
        )
    if settings.permutations and binary and polygenic:
        raise InputError(
            f"The binary trait {name} cannot be permuted under a polygenic term: relatives' "
            "statuses are not exchangeable, and have no decorrelated form. Leave out "
            "--permutations, or give --structure pcs if no samples are close relatives."
        )


def _scan_together(
    cohorts: Sequence[Cohort],
    settings: ScanSettings,
    workers: Workers,
    receive: Callable[[int, Rows], None],
) -> list[Outcome]:
    """Quantitative traits without a polygenic term, which share passes where they can."""
    scorer = Scorer.of(settings.prior, settings.min_genotype_count)
    summaries = [ScanSummary() for _ in cohorts]
    identities = _fingerprints(cohorts)  # First, so that its buffers do not add to the scan's.
    for position, rows in table_blocks(cohorts, scorer, workers):
        summaries[position].add(rows)
        receive(position, rows)
    return [
        _outcome(
            _describe(cohort, hashes) | found.as_dict(),
            partial(permuted_tallies, cohort, scorer, workers),
            settings,
        )
        for cohort, found, hashes in zip(cohorts, summaries, identities, strict=True)
    ]


def _scan_alone(
    cohort: Cohort, settings: ScanSettings, workers: Workers, receive: Callable[[Rows], None]
) -> Outcome:
    from .analysis.scan.models import BinaryScan, MixedScan  # They import SciPy, which is slow.

    scorer, found = Scorer.of(settings.prior, settings.min_genotype_count), ScanSummary()
    with repeatable_algebra():
        model = (MixedScan if cohort.case is None else BinaryScan)(cohort, scorer, settings.threads)
        for start, scores in model.blocks(workers):
            found.add(rows := rows_of(cohort, start, scores))
            receive(rows)
        summary = _describe(cohort, fingerprints(cohort)) | model.account() | found.as_dict()
        return _outcome(summary, partial(model.permuted, workers), settings)


def _outcome(
    summary: dict[str, Any],
    permuted: Callable[[int, int], Iterator[Tally]],
    settings: ScanSettings,
) -> Outcome:
    null = None
    if count := settings.permutations:
        null = null_distributions(permuted(count, settings.seed), count)
        summary["permutations"] = null.summary()
    return summary | {"settings": settings.as_dict()}, null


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
        "data": cohort.accounting(),
        "fingerprints": hashes,
    }
