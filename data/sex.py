"""Sex, which must be a covariate wherever a sex chromosome is analysed.

The hemizygous sex has 0 or 2 copies on X, and alone has calls on Y. Without that covariate, any
difference between the sexes would look like a locus. Sex comes from the genotypes' own sample
file, or else from a covariate, or else from the calls; failing those, it is asked for.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from .compiled import Array
from .conversion import Unconverted
from .errors import InputError
from .fileset import FEMALE, MALE, SEX_OF_WORD, UNKNOWN_SEX, Fileset
from .genotypes import Genotypes
from .sex_calls import SexCalls, SexProbe, SexSystem
from .traits import Covariate, level_name

SEX_COVARIATE, SEX_LEVELS = "fam_sex", ("unknown", "male", "female")
_NAME_OF_SEX = re.compile(r"(.*[^a-z]|is)?(sex|gender|male|female)([^a-z]*(m|f|code))?[^a-z]*")
_SHARE_OF_BOTH = 0.1  # of each sex in the calls, to overrule a file that gives only one
_MOST_LEFT_OUT = 0.1  # the share of samples that may be left out because their sex is unknown


@dataclass(frozen=True)
class Sexing:
    """How a study's sexes were found."""

    system: SexSystem = field(default_factory=SexSystem)
    calls: SexCalls | None = None  # None if they were not needed
    inferred: Array | None = None  # whether each sample's sex is from its calls


def sample_sexes(files: Fileset | Unconverted) -> Array:
    """Each sample's sex, from its file or else from its calls. It may still be `UNKNOWN_SEX`."""
    probe = sex_probe(files, files.variants["chromosome"])
    return find_sexes(files, probe)[0]


def sex_probe(files: Fileset | Unconverted, analysed: pl.Series) -> SexProbe | None:
    """A probe of the calls, if sex matters on the `analysed` chromosomes and may be in doubt."""
    system = SexSystem.of(files.variants["chromosome"])
    # Programs that convert files often write one sex for everyone.
    in_doubt = set(np.unique(files.sex)) != {MALE, FEMALE}
    return SexProbe(files, system) if in_doubt and system.linked(analysed).any() else None


def find_sexes(
    files: Fileset | Unconverted, probe: SexProbe | None, covariates: Sequence[Covariate] = ()
) -> tuple[Array, Sexing]:
    if probe is None:
        return files.sex, Sexing(SexSystem.of(files.variants["chromosome"]))
    calls, given = probe.read(), files.sex
    called = calls.sexes()
    if np.ptp(given) == 0 and all(
        np.mean(called == sex) > _SHARE_OF_BOTH for sex in (MALE, FEMALE)
    ):
        given = np.full_like(given, UNKNOWN_SEX)
    for covariate in filter(_is_named_sex, covariates):
        given = np.where(given == UNKNOWN_SEX, _stated_sexes(covariate), given)
    both = (given != UNKNOWN_SEX) & (called != UNKNOWN_SEX)
    # PLINK's numbers call a bird's Z "X", which makes the hemizygous sex look male.
    if 2 * np.sum(both & (given != called)) > np.sum(both):
        called = np.choose(called, (UNKNOWN_SEX, FEMALE, MALE))
    sex = np.where(given == UNKNOWN_SEX, called, given)
    return sex, Sexing(calls.system, calls, sex != given)


def _is_named_sex(covariate: Covariate) -> bool:
    return bool(_NAME_OF_SEX.fullmatch(covariate.name.lower())) and len(_values(covariate)) <= len(
        SEX_LEVELS
    )


def _values(covariate: Covariate) -> Array:
    return np.unique(covariate.values[~np.isnan(covariate.values)])


def _stated_sexes(covariate: Covariate) -> Array:
    """Words, or PLINK's 1 and 2. Other codes, such as 0 and 1, do not say which sex is which."""
    sexes = np.full(len(covariate.values), UNKNOWN_SEX)
    for value in _values(covariate):
        word = covariate.levels[int(value)] if covariate.levels else level_name(value)
        if word not in SEX_OF_WORD:
            return np.full_like(sexes, UNKNOWN_SEX)
        sexes[covariate.values == value] = SEX_OF_WORD[word]
    return sexes


def unsexed(sex: Array, sexing: Sexing, covariates: Sequence[Covariate], analysed: Array) -> Array:
    """The analysed samples whose unknown sex could pass for a locus. Too many is an error."""
    unknown, calls = analysed & (sex == UNKNOWN_SEX), sexing.calls
    if calls is None or calls.one_sex(unknown) or _covers_sex(covariates, calls, unknown):
        return np.zeros_like(unknown)
    if unknown.sum() > _MOST_LEFT_OUT * analysed.sum():
        raise InputError(
            f"The sex of {unknown.sum():,} of {analysed.sum():,} samples is not given, and their "
            f"calls on {calls.system.x} suggest both sexes but do not settle each one's. A "
            "difference between the sexes would look like a locus. Give a covariate named sex "
            "with --covar, or leave the sex chromosomes out with --chr."
        )
    return unknown


def _covers_sex(covariates: Sequence[Covariate], calls: SexCalls, samples: Array) -> bool:
    """Whether a covariate is sex, by its name or by how it divides the calls of `samples`."""
    return any(
        _is_named_sex(each)
        or (
            len(values := _values(each)) == 2
            and all(calls.one_sex(samples & (each.values == value)) for value in values)
        )
        for each in covariates
    )


def sex_columns(sex: Array, covariates: Sequence[Covariate]) -> dict[str, Array]:
    """Sex as columns of the design. Where it is partly unknown, the user's own covariate serves."""
    if (sex == UNKNOWN_SEX).any() and any(map(_is_named_sex, covariates)):
        return {}
    return Covariate(SEX_COVARIATE, sex, SEX_LEVELS).columns(np.arange(len(sex)))


def sex_notes(
    sex: Array, sexing: Sexing, analysed: Array, on_x: Genotypes, threads: int | None
) -> list[str]:
    """`sex` covers all of the study's samples, and `on_x` only the analysed ones."""
    notes, system = [], sexing.system
    if sexing.inferred is not None and (count := np.sum(sexing.inferred & analysed)):
        notes.append(f"The sex of {count:,} samples is inferred from their calls.")
    single = on_x.select_samples(sex[analysed] == system.hemizygous)
    if hets := int(single.counts(threads)[:, 1].sum()):
        notes.append(
            f"{hets:,} calls of {SEX_LEVELS[system.hemizygous]}s on {system.x} are heterozygous, "
            "and count as one copy. Check the sexes, or --chr-set if the species is not human."
        )
    return notes


def check_haploid(
    genotypes: Genotypes, chromosomes: pl.Series, sex: Array, threads: int | None
) -> None:
    """Refuse a Y or an MT whose common variants are as heterozygous as an autosome's."""
    for name, carriers in (("Y", sex == MALE), ("MT", np.ones(len(sex), bool))):
        within = genotypes.select_variants((chromosomes == name).to_numpy())
        if not within.variant_count:
            continue
        within = within.select_samples(carriers) if carriers.any() else within
        none, one, two, missing = within.counts(threads).T
        called = none + one + two
        frequency = (one / 2 + two) / np.maximum(called, 1)
        expected = 2 * frequency * (1 - frequency)
        common = (np.abs(frequency - 0.5) < 0.4) & (called > 4 * missing)
        diploid = np.sum(common & (one > called * expected / 2))
        if diploid >= 3 and 2 * diploid > common.sum():
            raise InputError(
                f"Chromosome {name} has one copy, but {diploid:,} of its {common.sum():,} common "
                "variants are full of heterozygotes. If the species has more autosomes than "
                "--chr-set (22 by default), give their number: the next four mean X, Y, XY and "
                f"MT. If the file itself says {name}, make it again with PLINK's --chr-set, or "
                "leave that chromosome out with --chr."
            )
