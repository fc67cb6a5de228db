"""A scan's files, written a block at a time, and its closing words."""

import gc
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import polars as pl

from .analysis.scan.findings import Digest, ScanFindings
from .analysis.scan.summary import background_sentence
from .analysis.scan.table import Rows
from .data.cohort import Cohort
from .data.held_folder import flush_to_disk
from .data.ownership import new_digest
from .data_options import DataOptions
from .output import ResultFolder
from .scanning import ScanSettings, stream_scan
from .spreading import Scheduler
from .tsv import Leading, formatted, header

_OF_A_TRAIT = ("scan.tsv", "summary.json", "permutations.tsv", "report.html")
FILES = (*_OF_A_TRAIT, *(f"trait-*/{name}" for name in _OF_A_TRAIT))
_SHOWN_VARIANTS = 5
_WAITING_WRITES = 4


def write_scans(
    cohorts: Sequence[Cohort],
    settings: ScanSettings,
    folder: ResultFolder,
    data: DataOptions,
    report: bool,
    scheduler: Scheduler,
) -> list[dict[str, Any]]:
    """Scan into `folder`, or into a folder in it for each of several traits. Return summaries."""
    places = [Path(f"trait-{quote(cohort.trait_name, safe='')}") for cohort in cohorts]
    places = places if len(cohorts) > 1 else [Path()]
    optional = {"permutations.tsv": settings.permutations, "report.html": report}
    names = [name for name in _OF_A_TRAIT if optional.get(name, True)]
    folder.expect((place / name).as_posix() for place in places for name in names)
    digests: list[list[Digest]] = [[] for _ in cohorts]
    with (
        folder.staging() as scratch,
        _Tables([scratch / place for place in places], settings.threads) as tables,
    ):

        def append(position: int, rows: Rows) -> None:
            tables.append(position, rows)
            if report:
                digests[position].append(Digest.of(rows.table()))

        outcomes = stream_scan(cohorts, settings, append, scheduler)
        versions = {name: version(name) for name in ("bayesloci", "numba", "numpy")}
        for place, (summary, null) in zip(places, outcomes, strict=True):
            if null:
                folder.write_table(str(place / "permutations.tsv"), null.table())
            record = summary | {"inputs": data.as_dict(), "versions": versions}
            folder.write_json(str(place / "summary.json"), record)
    for path, digest in tables.digests.items():
        folder.note_digest(path, digest.hexdigest())
    summaries = [summary for summary, _ in outcomes]
    if report:
        from .analysis.report.scan import scan_page

        for place, cohort, summary, blocks in zip(places, cohorts, summaries, digests, strict=True):
            page = scan_page(ScanFindings(cohort, summary, blocks))
            folder.write_report(str(place / "report.html"), page.html())
            gc.collect()  # Figures hold cycles, and the command collects only seldom.
    return summaries


class _Tables:
    """The growing scan.tsv of each trait. The disk works while the scan does."""

    def __init__(self, folders: Sequence[Path], threads: int | None) -> None:
        self._folders, self._threads = folders, threads
        self._variants: pl.DataFrame | None = None
        self._writer, self._saver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._writes: deque[Future[None]] = deque()
        self._saves: dict[Path, Future[None]] = {}
        self.digests: dict[Path, Any] = {}
        for folder in folders:
            folder.mkdir(exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._writer.shutdown()
        self._saver.shutdown(cancel_futures=True)
        for task in (*self._writes, *self._saves.values()):
            if not task.cancelled():
                task.result()

    def append(self, position: int, rows: Rows) -> None:
        if rows.variants is not self._variants:
            self._variants, self._leading = rows.variants, Leading.of(rows.variants)
        path = self._folders[position] / "scan.tsv"
        if path not in self.digests:
            self.digests[path] = new_digest()
            self._write(path, header([*rows.variants.columns, *rows.scores.columns]))
        for part in formatted(rows.scores, self._leading, self._threads):
            self._writes.append(self._writer.submit(self._write, path, part))
            if len(self._writes) > _WAITING_WRITES:
                self._writes.popleft().result()
        if earlier := self._saves.get(path):
            if not earlier.done():
                return
            earlier.result()  # The system reports a failed write only once.
        self._saves[path] = self._saver.submit(flush_to_disk, path)

    def _write(self, path: Path, part: Any) -> None:
        self.digests[path].update(part)
        with path.open("ab") as file:
            file.write(part)


def closing_lines(summary: dict[str, Any]) -> list[str]:
    counts = summary["variants_by_status"]
    untested = summary["variants"] - counts["ok"] - counts["additive_only"]
    lines = [
        f"{summary['trait']}: {counts['ok']:,} variants under five models, "
        f"{counts['additive_only']:,} additive only, {untested:,} untestable."
    ]
    if "polygenic_share" in summary:
        lines.append(background_sentence(summary))
    if not summary["top_variants"]:
        return lines
    lines.append(
        f"Genomic inflation of the additive test: {_number(summary['genomic_inflation'])}."
    )
    if "permutations" in summary:
        threshold = summary["permutations"]["genome_wide_threshold"]["log10_bf_best"]
        lines.append(f"Genome-wide 5% threshold of the best log10 BF: {_number(threshold)}.")
    lines.append(f"Variants more likely associated than not: {summary['associated_variants']:,}.")
    lines.append(f"  {'variant':<20} {'position':<14} {'log10 BF':>9} {'probability':>12}  model")
    for row in summary["top_variants"][:_SHOWN_VARIANTS]:
        position = f"{row['chromosome']}:{row['base_pair_location']}"
        lines.append(
            f"  {row['variant_id']:<20} {position:<14} {row['log10_bf_average']:>9.2f} "
            f"{row['probability_association']:>12.3f}  {row['inheritance']}"
        )
    return lines


def _number(value: float | None) -> str:
    return "NA" if value is None else f"{value:.3f}"
