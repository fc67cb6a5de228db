"""A result as a folder of files. All but samples.nc can be shared."""

import os
import re
from pathlib import Path

import polars as pl
import xarray as xr

from .analysis.privacy import join, split
from .analysis.results import (
    FORMAT_VERSION,
    TABLES,
    add_to_summary,
    as_group,
    check_result,
    is_cross,
    summary,
    table,
    table_names,
)
from .data.errors import InputError
from .data.fingerprints import digest
from .data.held_folder import write_private
from .output import ResultFolder
from .spreading import dask_left_alone
from .tsv import unescaped

_DRAWS, _SAMPLES = "posterior.nc", "samples.nc"
FILES = (*(f"{name}.tsv" for name in TABLES), _DRAWS, _SAMPLES, "summary.json", "report.html")
_OF_COHORTS = {"variants.tsv", "regions.tsv", "credible_sets.tsv"}
# Writing a million names to netCDF takes longer than the rest, so only variants.tsv has them.
_NAMES = ("chromosome", "variant_id", "effect_allele", "other_allele")


def files_of_fit(cross: bool, report: bool) -> list[str]:
    tables = {name for name in FILES if name.endswith(".tsv")}
    lacking = _OF_COHORTS if cross else tables - _OF_COHORTS
    return [name for name in FILES if name not in lacking and (report or name != "report.html")]


def save(result: xr.DataTree, folder: str | Path, *, overwrite: bool = False) -> None:
    """Write a fit's tables, summary and draws, as `bayesloci fit` does. See also `report`."""
    check_result(result)
    writes = files_of_fit(is_cross(result), report=False)
    inputs = [Path(summary(result)["settings"].get("regions", ""))]
    with ResultFolder(folder, FILES, overwrite, writes=writes, inputs=inputs) as held:
        write_result(result, held)


def write_result(result: xr.DataTree, folder: ResultFolder) -> None:
    shared, private = split(result)
    shared.attrs["format_version"] = FORMAT_VERSION
    add_to_summary(shared, format_version=FORMAT_VERSION)
    if "variants" in shared.children:
        shared["variants"] = shared["variants"].to_dataset().drop_vars(_NAMES)
    with folder.staging() as scratch, dask_left_alone():
        # HDF5 does not recover from a full disk, so it writes to memory.
        (scratch / _DRAWS).write_bytes(shared.to_netcdf(engine="h5netcdf"))
        if private:
            root = xr.Dataset(attrs={"result": _identity(shared)})
            samples = xr.DataTree.from_dict({".": root} | private)
            write_private(scratch / _SAMPLES, samples.to_netcdf(engine="h5netcdf"))
        for name in table_names(result):
            folder.write_table(f"{name}.tsv", table(result, name))
        folder.write_json("summary.json", summary(shared))


def _identity(result: xr.DataTree) -> str:
    return digest(summary(result)["fingerprints"], result["slots"]["effect"].to_numpy())


def load(folder: str | Path) -> xr.DataTree:
    """Read the folder that `save` or `bayesloci fit` wrote, as the result that `fit` returns.

    Without a readable samples.nc, the result lacks what has a value for each sample.
    """
    folder = Path(folder)
    _require(folder, _DRAWS)
    _require(folder, "summary.json")
    result = _read_tree(folder / _DRAWS)
    if (found := result.attrs.get("format_version")) not in (1, FORMAT_VERSION):
        raise InputError(
            f"{folder / _DRAWS} has format version {found}, and this bayesloci reads up to "
            f"{FORMAT_VERSION}. Open it with the version that wrote it, or a later one."
        )
    if found == 1:
        _migrate_format_1(result)
    else:
        _join_samples(result, folder / _SAMPLES)
    if "variants" not in result.children:
        return result
    _require(folder, "variants.tsv")
    numbers = table(result, "variants")
    names = _read_names(folder / "variants.tsv", numbers["row"])
    result["variants"] = as_group(
        "variants", names.insert_column(1, numbers[:, 0]).hstack(numbers[:, 1:])
    )
    return result


def _read_tree(path: Path) -> xr.DataTree:
    try:
        return xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Copy it again.") from None


def _migrate_format_1(result: xr.DataTree) -> None:
    """Its one file holds everything. A note may name a sample, which no new file may repeat."""
    data = summary(result)["data"]
    named = re.compile(r"; the furthest is sample .*, at [^ )]+(?=\), which could)")
    add_to_summary(result, data=data | {"notes": [named.sub("", note) for note in data["notes"]]})
    del result.attrs["converged"]  # It would outlive a cut of the draws. The summary has it.


def _join_samples(result: xr.DataTree, path: Path) -> None:
    if not os.access(path, os.R_OK):
        return
    private = _read_tree(path).to_dict(relative=True)
    if private.pop(".").attrs.get("result") != _identity(result):
        raise InputError(
            f"{path} belongs to another result than the {_DRAWS} beside it. Restore the right "
            "one, or move it away: the tables, the report and prediction do not need it."
        )
    join(result, private)


def _read_names(path: Path, rows: pl.Series) -> pl.DataFrame:
    """The names of these rows of the .bim, even if a spreadsheet has sorted the table since."""
    advice = "Restore it, and edit only a copy."
    try:
        found = pl.read_csv(path, separator="\t", columns=[*_NAMES, "row"], infer_schema=False)
        found = found.with_columns(pl.col("row").cast(rows.dtype)).sort("row")
    except pl.exceptions.PolarsError:
        raise InputError(f"{path} is no longer the table that `fit` wrote. {advice}") from None
    if not found["row"].equals(rows.sort()):
        raise InputError(f"{path} no longer has its {len(rows):,} rows. {advice}")
    return found[rows.arg_sort().arg_sort()].select(unescaped(pl.col(*_NAMES)))


def _require(folder: Path, name: str) -> None:
    if not (folder / name).is_file():
        raise InputError(f"{folder} is not a result of `bayesloci fit`: it has no {name}.")
