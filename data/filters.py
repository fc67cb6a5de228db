"""Which variants are analysed, and why the others are not."""

from dataclasses import dataclass

import numpy as np

from .compiled import Array
from .errors import InputError
from .variant_statistics import VariantStatistics


@dataclass
class Tally:
    """What is still kept. Whatever is left out is counted under the first reason that applies."""

    kept: Array
    left_out: dict[str, int]

    def leave_out(self, unwanted: Array, reason: str) -> None:
        if count := int(np.count_nonzero(self.kept & unwanted)):
            self.left_out[reason] = self.left_out.get(reason, 0) + count
            self.kept = self.kept & ~unwanted

    def require(self, least: int, what: str) -> None:
        if shortage := self.shortage(least, what):
            raise InputError(shortage)

    def shortage(self, least: int, what: str) -> str | None:
        """A message, if too few are kept."""
        if (count := int(np.count_nonzero(self.kept))) >= least:
            return None
        why = f" Left out: {reasons(self.left_out)}." if self.left_out else ""
        return f"{count or 'No'} {what} are left, and at least {least} must be.{why}"


def reasons(left_out: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in left_out.items())


@dataclass(frozen=True)
class Filters:
    """Thresholds on the calls of the analysed samples."""

    min_frequency: float
    max_missing: float
    min_hwe_p: float
    keep_uninformative: bool

    def __post_init__(self) -> None:
        for flag, value, most in (
            ("--maf (min_frequency)", self.min_frequency, 0.5),
            ("--geno (max_missing)", self.max_missing, 1),
            ("--hwe (min_hwe_p)", self.min_hwe_p, 1),
        ):
            if not 0 <= value <= most:
                raise InputError(f"{flag} must be between 0 and {most}, but is {value}.")

    def apply(self, tally: Tally, calls: VariantStatistics) -> None:
        """Leave variants out. The thresholds count the samples that plink2 counts."""
        none, one, two, missing = calls.counts.T.astype(np.int32, order="C")  # for speed
        called = calls.genotypes.sample_count - missing
        if not self.keep_uninformative:
            tally.leave_out(called == 0, "with no calls")
        tally.leave_out(
            calls.missing_shares() > self.max_missing,
            f"with more than {self.max_missing:g} of calls missing (--geno)",
        )
        if not self.keep_uninformative:
            tally.leave_out(
                (none == called) | (one == called) | (two == called), "with no variation"
            )
        if self.min_frequency:
            tally.leave_out(
                calls.minor_frequencies() < self.min_frequency,
                f"with a minor allele frequency below {self.min_frequency:g} (--maf)",
            )
        if self.min_hwe_p:
            tally.leave_out(
                calls.hardy_weinberg_p(tally.kept) < self.min_hwe_p,
                f"with a Hardy-Weinberg p-value below {self.min_hwe_p:g} (--hwe)",
            )
