"""From any kind of result to its report. A scan's must not wait for a fit's libraries."""

from pathlib import Path
from typing import Any

from .analysis.report.page import Page
from .analysis.report.scan import scan_page
from .analysis.scan.findings import Digest, ScanFindings
from .data.errors import InputError
from .data.held_folder import HeldFolder
from .data.ownership import is_sealed, sealed
from .scanning import ScanResult


def report(result: Any, path: str | Path) -> None:
    """Write the result of `fit`, `scan` or `compare_priors` as one HTML page that works offline.

    It replaces an earlier report that has not been edited, and no other file.
    """
    page, target = page_of(result), Path(path).resolve()
    if target.exists() and not (target.is_file() and _is_replaceable(target)):
        raise InputError(
            f"{path} is not a report as bayesloci wrote it, so it is not replaced. Move it away, "
            "or choose another path."
        )
    with HeldFolder(target.parent, target.name) as folder, folder.scratch() as scratch:
        (scratch / target.name).write_bytes(sealed(page.html()))
        folder.move_in(scratch / target.name, target.name)


def _is_replaceable(file: Path) -> bool:
    return not file.stat().st_size or is_sealed(file)


def page_of(result: Any) -> Page:
    if isinstance(result, ScanResult):
        return scan_page(_scan_findings(result))
    from .analysis.comparison import Comparison
    from .analysis.report.comparison import comparison_page
    from .analysis.report.cross import cross_page
    from .analysis.report.fit import fit_page

    if isinstance(result, Comparison):
        return comparison_page(result)
    return cross_page(result) if _has(result, "profile") else fit_page(findings_of(result))


def _has(result: Any, group: str) -> bool:
    return group in getattr(result, "children", ())


def of_cross(result: Any) -> Any:
    if not _has(result, "profile"):
        raise InputError(
            "Expected the result of fitting a cross. For a cohort, see `plot_manhattan`."
        )
    return result


def findings_of(result: Any) -> Any:
    if isinstance(result, ScanResult):
        return _scan_findings(result)
    if _has(result, "profile"):
        raise InputError(
            "This plot is for a cohort. For a cross, see `plot_profile` and `plot_effects`."
        )
    if not _has(result, "linkage"):
        raise InputError(
            f"Expected a result of `fit`, `summarize`, `load` or `scan`, but this "
            f"{type(result).__name__} is none. Pass draws from `pm.sample()` through `summarize`."
        )
    from .analysis.fit_findings import FitFindings

    return FitFindings(result)


def _scan_findings(result: ScanResult) -> ScanFindings:
    return ScanFindings(result.cohort, result.summary, [Digest.of(result.table)])
