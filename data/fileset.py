"""The three files of a PLINK 1 fileset, checked against each other."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from .chromosomes import chromosome_names
from .compiled import Array
from .errors import InputError
from .genotypes import BED_HEADER, Genotypes
from .sample_tables import NO_FAMILY, SampleTable, check_ids, id_name
from .tables import Column, PathLike, read_regular, read_rows

UNKNOWN_SEX, MALE, FEMALE = 0, 1, 2
SEX_OF_WORD = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}
_FAM_COLUMNS = ("FID", "IID", "father", "mother", "sex")
_BIM_COLUMNS = ("chromosome", "ID", "cM", "position", "A1", "A2")
_BIM_TYPES = dict.fromkeys(_BIM_COLUMNS, pl.String) | {"cM": pl.Float64, "position": pl.Int64}
_LONGEST_POSITION = 2**53
_PROBED_VARIANTS, _ENOUGH_VARIANTS = 1000, 100


class Fileset(NamedTuple):
    genotypes: Genotypes  # every call, counting A1
    variants: pl.DataFrame  # in map order; `effect_allele` is A1 and `file_id` the ID as written
    samples: pl.DataFrame  # FID and IID
    sex: Array
    founders: Array  # whether each sample has no parent named
    traits: SampleTable  # the sixth and later columns of the .fam
    autosomes: int


class SampleFile(NamedTuple):
    """What a .fam or its like says, in the order of a `Fileset`."""

    samples: pl.DataFrame
    sex: Array
    founders: Array
    traits: SampleTable


def read_fileset(prefix: PathLike, autosomes: int) -> Fileset:
    bed, bim, fam = _paths(prefix)
    described, variants = read_fam(fam), _read_bim(bim, autosomes)
    sizes = len(described.samples), len(variants)
    _check_size(bed, *sizes)
    genotypes = Genotypes.whole(bed.resolve(), *sizes)
    _check_last_byte(genotypes, bed, fam)
    return Fileset(genotypes, variants, *described, autosomes)


def _paths(prefix: PathLike) -> list[Path]:
    stem = str(Path(prefix).expanduser())
    if stem.endswith((".bed", ".bim", ".fam")) and not Path(f"{stem}.bed").exists():
        stem = stem[:-4]
    paths = [Path(f"{stem}.{suffix}") for suffix in ("bed", "bim", "fam")]
    for path in paths:
        if not path.is_file():
            raise InputError(
                f"{path} does not exist. --bfile takes the prefix that a .bed, .bim and .fam "
                "share. For other formats, use --pfile, --vcf or --bgen."
            )
    return paths


def read_fam(path: Path) -> SampleFile:
    rows = read_rows(path, separators="\t")
    top = takewhile(_is_fam_header, rows.cells)
    rows = rows.take(range(len(list(top)), len(rows.cells)))
    if not rows.cells:
        raise InputError(f"{path} has a header, but no samples.")
    trait_count = max(0, rows.usual_width() - len(_FAM_COLUMNS))
    names = [*_FAM_COLUMNS, *(f"PHENO{number + 1}" for number in range(trait_count))]
    fid, iid, father, mother, sex, *traits = rows.columns(names)
    return described_samples([fid, iid], [father, mother], sex, traits)


def _is_fam_header(row: list[str]) -> bool:
    """A line of names, or a comment. The line of a family called `#1` is told by its sex."""
    has_sex = len(row) >= len(_FAM_COLUMNS) and row[4] in ("0", "1", "2")
    return list(map(id_name, row[:2])) == ["FID", "IID"] or (row[0][:1] == "#" and not has_sex)


def described_samples(
    ids: Sequence[Column], parents: Sequence[Column], sex: Column | None, traits: list[Column]
) -> SampleFile:
    """`ids` are FID and IID, or IID alone."""
    if not (count := len(ids[0].cells)):
        raise InputError(f"{ids[0].source} has a header, but no samples.")
    check_ids(ids)
    families = ids[0].cells if len(ids) == 2 else [NO_FAMILY] * count
    samples = pl.DataFrame({"FID": families, "IID": ids[-1].cells})
    sexes = np.full(count, UNKNOWN_SEX)
    if sex:
        words = sex.words().str.strip_suffix(".0")  # as pandas writes a column that has a gap
        sexes[:] = [SEX_OF_WORD.get(word, UNKNOWN_SEX) for word in words]
    founders = np.ones(count, bool)
    for parent in parents:
        founders &= parent.words().fill_null("0").is_in(["0", "0.0", "-9"]).to_numpy()
    table = SampleTable(ids[0].source, traits, np.arange(count), count)
    return SampleFile(samples, sexes, founders, table)


def _read_bim(path: Path, autosomes: int) -> pl.DataFrame:
    """Lines are split one by one, which is slower, only if some need explaining or refusing."""
    if (frame := read_regular(path, _BIM_TYPES)) is not None:
        codes, ids, distances, places, a1, a2 = frame
        positions, cms = places.to_numpy(), distances.to_numpy()
        if (
            np.isfinite(cms).all()
            and -_LONGEST_POSITION < positions.min() <= positions.max() < _LONGEST_POSITION
        ):
            return variant_frame(str(path), codes, positions, ids, a1, a2, cms, autosomes)
    columns = _bim_columns(path)
    chromosome, name, position = columns["chromosome"], columns["ID"], columns["position"]
    for column in (chromosome, name):
        column.refuse((column.cells == "").to_numpy(), "is empty. Write 0 or . if it is unknown.")
    cms = _centimorgans(columns["cM"]) if "cM" in columns else np.zeros(len(name.cells))
    cells = chromosome.cells, _positions(position), name.cells, columns["A1"].cells
    return variant_frame(str(path), *cells, columns["A2"].cells, cms, autosomes)


def _bim_columns(path: Path) -> dict[str, Column]:
    """As in plink2, five columns lack cM, and any after the sixth are ignored."""
    rows = read_rows(path, separators="\t").without_comments()
    if not rows.cells:
        raise InputError(f"{path} has only comments. Expected a line for each variant.")
    width = rows.usual_width()
    names = [name for name in _BIM_COLUMNS if name != "cM" or width != len(_BIM_COLUMNS) - 1]
    columns = {column.name: column for column in rows.columns(names + [""] * (width - len(names)))}
    if "cM" not in columns:  # A line may have lost its last allele, and not its cM.
        shifted = columns["A1"].cells.str.contains(r"^\d\d+$").to_numpy()
        columns["A1"].refuse(shifted, f"is not an allele. A .bim holds {', '.join(_BIM_COLUMNS)}.")
    return columns


def variant_frame(
    source: str,
    chromosomes: pl.Series,
    positions: Array,
    ids: pl.Series,
    first: pl.Series,
    second: pl.Series,
    cm: Array,
    autosomes: int,
) -> pl.DataFrame:
    """`Fileset.variants`, from columns in a file's order. `first` and `second` are A1 and A2."""
    runs = chromosomes.rle().struct.unnest()
    names = chromosome_names(runs["value"].unique(), autosomes, source)
    ordered = list(dict.fromkeys(names.values()))
    rank_of = {name: rank for rank, name in enumerate(ordered)}
    ranks = runs["value"].replace_strict({code: rank_of[name] for code, name in names.items()})
    rank = np.repeat(ranks.to_numpy().astype(np.uint32), runs["len"].to_numpy())
    renamed = any(code != name for code, name in names.items())
    variants = pl.DataFrame(
        {
            "chromosome": pl.Series(ordered).gather(rank) if renamed else chromosomes,
            "base_pair_location": positions,
            "variant_id": ids,
            "effect_allele": first,
            "other_allele": second,
            "cm": cm,
            "row": np.arange(len(rank)),
            "file_id": ids,
        }
    )
    backward = (rank[1:] == rank[:-1]) & (positions[1:] < positions[:-1])
    if backward.any() or not ranks.is_sorted():
        variants = variants[np.lexsort((positions, rank))]
    return _with_distinct_ids(variants)


def _positions(column: Column) -> Array:
    positions = column.numbers()
    whole = (np.abs(positions) < _LONGEST_POSITION) & (positions == np.floor(positions))
    column.refuse(~whole, f"is not a whole number. A .bim holds {', '.join(_BIM_COLUMNS)}.")
    return positions.astype(np.int64)


def _centimorgans(column: Column) -> Array:
    """A missing map position becomes 0, as PLINK writes it."""
    cm = column.numbers()
    unknown = np.flatnonzero(~np.isfinite(cm))
    suspects = column.take(unknown)
    suspects.refuse(
        suspects.words().is_not_null().to_numpy(), "is not a number. Write 0 if unknown."
    )
    cm[unknown] = 0
    return cm


def placed_id() -> pl.Expr:
    """An ID such as `1:100:A:G`, whatever the order of the alleles."""
    alleles = "effect_allele", "other_allele"
    ordered = pl.min_horizontal(alleles), pl.max_horizontal(alleles)
    return pl.concat_str(
        "chromosome", "base_pair_location", *ordered, separator=":", ignore_nulls=True
    )


def _with_distinct_ids(variants: pl.DataFrame) -> pl.DataFrame:
    """Add position and alleles to IDs that repeat or are `.`, then the line if those repeat too."""
    ids = variants["variant_id"]
    hashes = np.sort(ids.hash().to_numpy())
    if "." not in ids and (hashes[1:] != hashes[:-1]).all():
        return variants
    name = pl.col("variant_id")
    placed = pl.concat_str(
        pl.when(name != ".").then(name), placed_id(), separator=":", ignore_nulls=True
    )
    numbered = pl.concat_str(name, pl.col("row") + 1, separator=":")
    return variants.with_columns(
        variant_id=pl.when(name.is_duplicated() | (name == ".")).then(placed).otherwise(name)
    ).with_columns(variant_id=pl.when(name.is_duplicated()).then(numbered).otherwise(name))


def _check_size(bed: Path, samples: int, variants: int) -> None:
    with bed.open("rb") as file:
        header = file.read(len(BED_HEADER))
    if header == BED_HEADER[:2] + b"\x00":
        raise InputError(f"{bed} is in sample-major order. Rewrite it with plink --make-bed.")
    if header != BED_HEADER:
        raise InputError(
            f"{bed} does not begin as a PLINK 1 .bed. Write one with plink --make-bed."
        )
    size, expected = bed.stat().st_size, len(BED_HEADER) + variants * -(-samples // 4)
    if size != expected:
        raise InputError(
            f"{bed} has {size:,} bytes, but the {samples:,} samples of its .fam and the "
            f"{variants:,} variants of its .bim need {expected:,}. The .bed is cut short, or the "
            "files do not belong together. Choose subsets with --keep and --extract, and never "
            "by editing a .fam or .bim."
        )


def _check_last_byte(genotypes: Genotypes, bed: Path, fam: Path) -> None:
    """Four samples share a byte, so a .fam that is a line or two off can leave the size right."""
    rows = genotypes.rows[:: max(1, genotypes.variant_count // _PROBED_VARIANTS)]
    used = (genotypes.sample_count - 1) % 4 + 1
    last = genotypes.calls.packed[rows, -1].astype(int)
    advice = "Use the .fam that was written with it, and choose samples with --keep."
    # Programs pad with different bits, but each always with the same.
    if np.ptp(last >> 2 * used) > 0:
        raise InputError(f"{bed} holds calls for more samples than {fam} lists. {advice}")
    # Padding reads as two copies of A1 throughout, which only the parent of a cross may have.
    if used > 1 and len(rows) >= _ENOUGH_VARIANTS and not (last >> 2 * (used - 1)).any():
        others = genotypes.select_variants(rows).select_samples(genotypes.samples[:-1])
        if _is_random_mating(others.counts(threads=1)):
            raise InputError(f"{bed} holds no calls for the last sample of {fam}. {advice}")


def _is_random_mating(counts: Array) -> bool:
    """Whether calls look like a population's in which A1 is often rare, and unlike a cross's.

    An F2's frequencies are all near one half, a backcross lacks one homozygote, and inbred lines
    lack heterozygotes.
    """
    none, one, two = counts[counts[:, :2].any(axis=1), :3].T
    called = none + one + two
    frequency = (one / 2 + two) / called
    return bool(
        counts[:, 2].sum() < 0.4 * counts.sum()
        and 5 * np.sum(frequency < 0.3) > len(frequency)
        and 2 * two.sum() > np.sum(called * frequency**2)
        and one.sum() > np.sum(called * frequency * (1 - frequency))
    )
