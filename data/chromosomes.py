"""One name and one order for each chromosome, however a file spells it."""

import re
from collections.abc import Iterable

from .errors import InputError

HUMAN_AUTOSOMES = 22
ANY_SPECIES = 10**9  # so many autosomes that no number is read as X
# PLINK numbers these in this order, after the autosomes.
_LETTERED = ("X", "Y", "XY", "MT")
NOT_AUTOSOMAL = (*_LETTERED, "Z", "W")
_OTHER_SPELLINGS = {"0X": "X", "0Y": "Y", "M": "MT", "0M": "MT", "PAR1": "XY", "PAR2": "XY"}
_CHR_SET = re.compile(r"##chrSet=<.*?(?:autosomePairCt|haploidAutosomeCt)=(\d+)")


def chromosome_name(code: str, autosomes: int = HUMAN_AUTOSOMES) -> str:
    """`chr1` is `1`, and in humans `23` is `X`. A contig keeps its name."""
    bare = code.upper().removeprefix("CHR")
    if (number := _number(code)) is not None:
        return _LETTERED[number - autosomes - 1] if 0 < number - autosomes <= 4 else str(number)
    bare = _OTHER_SPELLINGS.get(bare, bare)
    return bare if bare in NOT_AUTOSOMAL else code


def chromosome_names(codes: Iterable[str], autosomes: int, source: str) -> dict[str, str]:
    """The name for each of a file's codes, in map order."""
    names = {code: chromosome_name(code, autosomes) for code in codes}
    numbered = {number: names[code] for code in names if (number := _number(code)) is not None}
    renamed = sorted(number for number, name in numbered.items() if name in _LETTERED)
    if renamed and max(numbered) > autosomes + len(_LETTERED):
        raise InputError(
            f"{source} numbers its chromosomes up to {max(numbered)}, which does not fit "
            f"{autosomes} autosomes: {renamed[0]} would be read as {numbered[renamed[0]]}. "
            "Give the number of autosomes with --chr-set."
        )
    return dict(sorted(names.items(), key=lambda item: _map_order(item[1])))


def declared_autosomes(header: Iterable[str], otherwise: int) -> int:
    """The number in the `##chrSet` line that plink2 writes for a species other than humans."""
    return next((int(found[1]) for line in header if (found := _CHR_SET.search(line))), otherwise)


def chosen_chromosomes(choices: Iterable[str | int], autosomes: int) -> set[str]:
    """The names that codes, lists such as `1,X` and ranges such as `1-22` stand for."""
    codes: list[str] = []
    for choice in " ".join(map(str, choices)).replace(",", " ").split():
        if span := re.fullmatch(r"(?:chr)?(\d{1,4})-(?:chr)?(\d{1,4})", choice, re.IGNORECASE):
            codes += map(str, range(int(span[1]), int(span[2]) + 1))
        else:
            codes.append(choice)
    return {chromosome_name(code, autosomes) for code in codes}


def _number(code: str) -> int | None:
    match = re.fullmatch(r"(?:chr)?([0-9]{1,9})(?:\.0)?", code, re.IGNORECASE)
    return int(match[1]) if match else None


def _map_order(name: str) -> tuple[int, list[str], str]:
    if name in NOT_AUTOSOMAL:
        return 1, [str(NOT_AUTOSOMAL.index(name))], name
    natural = [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
    return (0 if _number(name) is not None else 2), natural, name
