"""Other formats' genotypes, packed one variant at a time into temporary files that are mapped."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import batched
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from .compiled import Array, inlined, kernel
from .errors import InputError
from .fileset import UNKNOWN_SEX, SampleFile, variant_frame
from .genotypes import CODE_OF_COPIES, MISSING_CODE, Genotypes
from .origins import Origin, with_origin
from .sample_tables import NO_FAMILY, SampleTable
from .tables import PathLike, listed
from .uncertain import CERTAINTY, UncertainCalls, Uncertainty

NEARLY_CERTAIN = 0.99  # A genotype this probable is a hard call.
_DOUBT = 0.1
_SITES_PER_FRAME = 2**16


class Record(NamedTuple):
    """One variant's calls, as float32. A sample that has probabilities needs no dosage."""

    dosages: Array = np.empty(0, np.float32)  # copies of A1; NaN or negative if unknown
    probabilities: Array = np.empty((0, 3), np.float32)  # of 0, 1, 2 copies; NaN or 0 if unknown
    haploid: Array | bool = False  # whether the file gives each sample one allele
    ploidy_unknown: bool = False  # Then a haploid call may have a dosage from 0 to 1.

    def confident_copies(self) -> Array:
        """Each sample's copies of A1, with -1 if they are missing and NaN if they are in doubt."""
        copies = np.full(max(len(self.dosages), len(self.probabilities)), -1.0)
        if len(self.dosages):
            nearest = np.where(self.dosages >= 0, self.dosages.round(), -1)
            copies = np.where(
                (nearest >= 0) & (abs(self.dosages - nearest) > _DOUBT), np.nan, nearest
            )
        if len(self.probabilities):
            most = self.probabilities.max(axis=1)
            likeliest = np.where(most >= 1 - _DOUBT, self.probabilities.argmax(axis=1), np.nan)
            copies = np.where(most > 0, likeliest, copies)
        return copies


class Site(NamedTuple):
    chromosome: str
    position: int
    name: str
    alleles: list[str]  # The second is counted, as A1.


class Unconverted(NamedTuple):
    """Like a `Fileset`, but its genotypes are read only once the variants have been chosen."""

    path: Path  # of the genotypes
    records: Callable[[Array], Iterator[Record]]  # those of some ascending rows
    variants: pl.DataFrame  # with a column `multiallelic`
    samples: pl.DataFrame
    sex: Array
    founders: Array
    traits: SampleTable
    autosomes: int  # The file's header may have overruled the user.

    def convert(
        self, rows: Array, eligible: Array, records: Iterable[Record] | None = None
    ) -> Genotypes:
        """These rows, in this order. Only `eligible` samples keep their probabilities.

        `records` are those of the rows, ascending, if the caller is reading the file already.
        """
        ascending = np.sort(rows)
        read = partial(_converted, self.records, ascending, eligible)
        packed = read() if records is None else pack_records(records, eligible)
        genotypes = with_origin(packed, Origin(self.path, self.path.stat().st_size, read))
        return genotypes.select_variants(np.searchsorted(ascending, rows))


def _converted(
    records: Callable[[Array], Iterator[Record]], rows: Array, eligible: Array
) -> Genotypes:
    return pack_records(records(rows), eligible)


def haploid_probabilities(chances: Array, haploid: Array) -> Array:
    """`Record.probabilities`, from the chance that each `haploid` sample's one allele is A1."""
    probabilities = np.zeros((len(chances), 3), np.float32)
    probabilities[haploid, 2] = np.minimum(chances[haploid], 1)
    probabilities[haploid, 0] = 1 - probabilities[haploid, 2]
    return probabilities


def library(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading this format needs {module}, which cannot be imported ({error}). "
            f"Install it with: pip install 'bayesloci[{extra}]'"
        ) from None


def existing_file(path: PathLike, advice: str) -> Path:
    if not (found := Path(path).expanduser()).is_file():
        raise InputError(f"{found} is not a file. {advice}")
    return found.absolute()


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Name the file in a library's errors, which come in every class, even `Exception`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        said = " ".join(
            os.fsdecode(arg) if isinstance(arg, bytes) else str(arg) for arg in error.args
        )
        reason = f" ({said.strip().rstrip('.')})" if said.strip() else ""
        raise InputError(
            f"{path} cannot be read as {kind}{reason}. "
            "Check that it is whole and in that format, and that text has no blank lines."
        ) from None


def site_frame(sites: Iterable[Site], autosomes: int, path: Path) -> pl.DataFrame:
    """A file's variants, as `Unconverted` holds them."""
    schema = {"chromosome": str, "position": int, "id": str, "A1": str, "A2": str, "alleles": int}
    rows = (
        (chromosome, position, name or ".", [*alleles, "."][1], alleles[0], len(alleles))
        for chromosome, position, name, alleles in sites
    )
    parts = [pl.DataFrame(some, schema, orient="row") for some in batched(rows, _SITES_PER_FRAME)]
    if not parts:
        raise InputError(f"{path} has no variants.")
    chromosome, position, name, first, second, alleles = pl.concat(parts, rechunk=True)
    cm = np.zeros(len(name))
    variants = variant_frame(
        str(path), chromosome, position.to_numpy(), name, first, second, cm, autosomes
    )
    return variants.with_columns(multiallelic=alleles.gather(variants["row"]) > 2)


def named_samples(names: list[str], path: Path) -> SampleFile:
    """The samples of a file that holds nothing but one ID for each."""
    if not names:
        raise InputError(f"{path} has no samples.")
    samples = pl.DataFrame({"FID": NO_FAMILY, "IID": names})
    if (repeats := samples["IID"].is_duplicated()).any():
        repeated = listed(samples["IID"].filter(repeats).unique(maintain_order=True))
        raise InputError(f"{path} repeats the sample {repeated}. Give each its own ID.")
    traits = SampleTable(str(path), [], np.arange(len(names)), len(names))
    return SampleFile(samples, np.full(len(names), UNKNOWN_SEX), np.ones(len(names), bool), traits)


def pack_records(records: Iterable[Record], eligible: Array) -> Genotypes:
    """The files have no names, so they vanish with their maps, however the process ends."""
    try:
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(4)]
            return _pack_into(files, records, eligible)
    except OSError as error:
        raise InputError(
            f"Cannot write the converted genotypes to {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with more room, or choose fewer with --chr or --extract."
        ) from None


def _pack_into(files: Sequence[IO[bytes]], records: Iterable[Record], eligible: Array) -> Genotypes:
    likeliest_file, certain_file, samples_file, chances_file = files
    count, width = len(eligible), -(-len(eligible) // 4)
    packed = np.empty((2, width), np.uint8)
    samples, chances = np.empty(count, np.uint32), np.empty((count, 2), np.uint16)
    starts, from_dosages = [0], []
    for dosages, probabilities, *_ in records:
        found, from_dosage = _pack(dosages, probabilities, eligible, packed, samples, chances)
        if found and not starts[-1]:  # Until now, the two matrices were the same.
            likeliest_file.seek(0)
            shutil.copyfileobj(likeliest_file, certain_file)
        starts.append(starts[-1] + found)
        from_dosages.append(from_dosage)
        likeliest_file.write(packed[0].data)
        if starts[-1]:
            certain_file.write(packed[1].data)
            samples_file.write(samples[:found].tobytes())
            chances_file.write(chances[:found].tobytes())
    genotypes = Genotypes.whole(_mapped(likeliest_file, np.uint8, width), count, len(starts) - 1)
    if not starts[-1]:
        return genotypes
    table = UncertainCalls(
        np.array(starts), _mapped(samples_file, np.uint32), _mapped(chances_file, np.uint16, 2)
    )
    certain = _mapped(certain_file, np.uint8, width)
    return replace(genotypes, uncertainty=Uncertainty(table, certain, np.array(from_dosages)))


def _mapped(file: IO[bytes], dtype: type, *row: int) -> Array:
    file.flush()
    return np.asarray(np.memmap(file, dtype, "r")).reshape(-1, *row)


@inlined
def _whole_chances(some: float, two: float) -> tuple[int, int, int]:
    """From the probabilities of at least one copy and of two, so that none can fall below 0."""
    at_least_one, both = int(some * CERTAINTY + 0.5), int(two * CERTAINTY + 0.5)
    return CERTAINTY - at_least_one, at_least_one - both, both


@inlined
def _call_of(dosages: Array, probabilities: Array, sample: int) -> tuple[int, int, int, bool]:
    """A sample's chances of 0, 1 and 2 copies, all 0 if unknown, and whether a dosage gave them."""
    if len(probabilities):
        two = np.float64(probabilities[sample, 2])
        some = two + probabilities[sample, 1]
        total = some + probabilities[sample, 0]
        if total > 0:
            return (*_whole_chances(some / total, two / total), False)
    if len(dosages) and dosages[sample] >= 0:
        dosage = min(np.float64(dosages[sample]), 2.0)
        return (*_whole_chances(min(dosage, 1.0), max(dosage - 1.0, 0.0)), True)
    return 0, 0, 0, False


@kernel
def _pack(
    dosages: Array,
    probabilities: Array,
    eligible: Array,
    packed: Array,
    samples: Array,
    chances: Array,
) -> tuple[int, bool]:
    """Pack the likeliest calls and the certain ones, and list the rest.

    Returns their number, and whether any of them came from a dosage.
    """
    packed[:] = 0
    found, from_dosages = 0, False
    for sample in range(len(eligible)):
        none, one, two, from_dosage = _call_of(dosages, probabilities, sample)
        most = max(none, one, two)
        # Ties go the same way whichever allele is counted.
        copies = 1 if one == most or none == two else 0 if none == most else 2
        likeliest = certain = CODE_OF_COPIES[copies] if most else MISSING_CODE
        if 0 < most < int(NEARLY_CERTAIN * CERTAINTY) and eligible[sample]:
            samples[found], chances[found, 0], chances[found, 1] = sample, one, two
            found, from_dosages, certain = found + 1, from_dosages or from_dosage, MISSING_CODE
        packed[0, sample >> 2] |= likeliest << 2 * (sample & 3)
        packed[1, sample >> 2] |= certain << 2 * (sample & 3)
    return found, from_dosages
