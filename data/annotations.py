"""Tables with a row for each variant, matched to a cohort by variant ID."""

import os
from dataclasses import replace

import numpy as np
import polars as pl

from .cohort import Cohort
from .compiled import Array
from .errors import InputError
from .frames import TableLike, as_column, named_vectors
from .sample_tables import MOST_TITLE_LINES, id_name
from .tables import Column, PathLike, listed, read_rows

# `named_vectors` calls a frame's index IID.
_ID_NAMES = ("VARIANT_ID", "SNP", "RSID", "ID", "VARIANT", "IID")
_PLACE_NAMES = {"CHROMOSOME", "CHROM", "CHR", "BASE_PAIR_LOCATION", "POSITION", "POS", "BP", "CM"}
_ALLELE_NAMES = {"EFFECT_ALLELE", "OTHER_ALLELE", "A1", "A2", "REF", "ALT"}


def read_annotations(table: TableLike, cohort: Cohort) -> pl.DataFrame:
    """Numbers that describe variants: a row for each of `cohort.variants`, in their order.

    `table` is a file with a header, a frame, a dict of columns or an array. Its column
    `variant_id`, `SNP`, `rsid` or `ID`, or its index, joins it to the cohort. An object without
    IDs must be in the cohort's order. Columns of positions and alleles are left out, and so are
    constant ones, which say nothing.
    """
    if from_file := isinstance(table, str | os.PathLike):
        source, columns = str(table), _file_columns(table)
    else:
        source = "`annotations`"
        named = named_vectors(table, source, "annotation")
        columns = [as_column(source, str(name), vector) for name, vector in named]
    names = [id_name(column.name) for column in columns]
    if len(set(names)) < len(names) or len({len(column.cells) for column in columns}) != 1:
        raise InputError(f"{source} must have columns of one length, each with its own name.")
    ids = next((columns[names.index(name)] for name in _ID_NAMES if name in names), None)
    if ids is None and (from_file or len(columns[0].cells) != cohort.variant_count):
        raise InputError(
            f"{source} has {len(columns[0].cells):,} rows and no column of IDs to join them to the "
            f"{cohort.variant_count:,} analysed variants. Name that column variant_id, in a header."
        )
    rows = np.arange(cohort.variant_count) if ids is None else _rows(ids, cohort)
    values = {
        column.name: _numbers(column.take(rows))
        for name, column in zip(names, columns, strict=True)
        if name not in {*_ID_NAMES, *_PLACE_NAMES, *_ALLELE_NAMES}
    }
    if not (varying := {name: column for name, column in values.items() if np.ptp(column)}):
        raise InputError(f"{source} has no annotation that differs between the analysed variants.")
    return pl.DataFrame(varying)


def _file_columns(path: PathLike) -> list[Column]:
    """The header is the last of the top lines that names the IDs, as a title may name them too."""
    rows = read_rows(path)
    top = enumerate(rows.cells[:MOST_TITLE_LINES])
    start = max((at for at, row in top if set(map(id_name, row)) & set(_ID_NAMES)), default=0)
    body = [at for at in range(start + 1, len(rows.cells)) if rows.cells[at][0][:1] != "#"]
    return [column for column in rows.take(body).columns(rows.cells[start]) if column.name]


def _rows(ids: Column, cohort: Cohort) -> Array:
    """Each variant's row of the table."""
    wanted = cohort.variants["variant_id"]
    if (shared := wanted.is_duplicated()).any():
        raise InputError(
            f"{ids.source} is joined by variant ID, but several variants share the ID "
            f"{wanted.filter(shared)[0]}. Give them distinct IDs in the .bim."
        )
    used = ids.cells.is_in(wanted.implode())
    repeated = used & ~ids.cells.is_first_distinct()
    ids.refuse(repeated.to_numpy(), "is repeated. Keep one row for each variant.")
    if len(absent := wanted.filter(~wanted.is_in(ids.cells.implode()))):
        raise InputError(
            f"{ids.source} has no row for {len(absent):,} of the {len(wanted):,} analysed variants "
            f"({listed(absent, 3)}); it has {listed(ids.cells, 3) or 'no rows'}. Give each a row, "
            "with 0 where an annotation does not apply, or leave them out with --extract."
        )
    return wanted.replace_strict(ids.cells.filter(used), used.arg_true()).to_numpy()


def _numbers(column: Column) -> Array:
    cells = column.cells.str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
    numbers = replace(column, cells=cells).numbers()
    column.refuse(
        ~np.isfinite(numbers),
        "is not a number. Fill in missing values, and give each category a column of 0 and 1.",
    )
    return numbers
