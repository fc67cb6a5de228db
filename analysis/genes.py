"""Genes, or any named intervals, from a UCSC BED file."""

from pathlib import Path

import polars as pl

from ..data.chromosomes import chromosome_name
from ..data.errors import InputError
from ..data.tables import read_text, shortened

# The species is not known here, so no number is taken to mean X.
_ALL_AUTOSOMES = 10**9


def read_genes(path: Path) -> pl.DataFrame:
    """`chromosome`, the 0-based, half-open `start` and `end`, and `name`, for each interval.

    One without a name is named by its 1-based span.
    """
    lines = enumerate(read_text(path).split("\n"), 1)
    genes = [_parse(line, f"{path}, line {number}") for number, line in lines if _is_interval(line)]
    if not genes:
        raise InputError(f"{path} has no regions. Expected lines such as 'chr1 1000 2000 NAME'.")
    return pl.DataFrame(genes, ["chromosome", "start", "end", "name"], orient="row")


def _is_interval(line: str) -> bool:
    words = line.split(maxsplit=1)
    return bool(words) and words[0] not in ("track", "browser") and not words[0].startswith("#")


def _parse(line: str, where: str) -> tuple[str, int, int, str]:
    fields = [field.strip() for field in line.split("\t" if "\t" in line else None)]
    if len(fields) < 3 or not (fields[1].isdecimal() and fields[2].isdecimal()):
        raise InputError(
            f"{where}: expected a chromosome, a start and an end in whole base pairs, and perhaps "
            f"a name, but found {shortened(line)!r}. Begin a header line with #."
        )
    chromosome, start, end = (
        chromosome_name(fields[0], _ALL_AUTOSOMES),
        int(fields[1]),
        int(fields[2]),
    )
    if end < start:
        raise InputError(
            f"{where}: the end, {end}, is before the start, {start}. Give the lower position "
            "first on both strands."
        )
    name = fields[3] if len(fields) > 3 else ""
    return chromosome, start, end, f"{chromosome}:{start + 1}-{end}" if name in ("", ".") else name
