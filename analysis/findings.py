"""What the plots along the genome draw, whether it comes from a fit or from a scan."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import polars as pl

from ..data.compiled import Array
from ..data.errors import InputError

LIKELY = 0.5
MOST_LEADS = 50


class Hit(NamedTuple):
    """A lead variant and its surroundings."""

    lead: int
    linkage: pl.DataFrame  # as `linkage_with_lead` gives it
    by_genotype: pl.DataFrame  # as `trait_by_genotype` gives it
    span: tuple[int, int] | None = None  # of its region
    credible_sets: pl.DataFrame | None = None  # those of its chromosome


class Findings(ABC):
    """A measure of evidence at every variant. Variants are known by their position in map order."""

    summary: dict[str, Any]
    trait: dict[str, Any]  # as in `Cohort.accounting`
    chromosomes: Array
    base_pairs: Array
    values: Array
    measure: str
    threshold: float  # above which a variant is more likely associated than not
    ceiling: float | None = None  # of the measure
    leads: list[int]  # of the findings, the strongest first
    inflation: float | None

    @abstractmethod
    def variant(self, position: int) -> dict[str, Any]:
        """The variant's names and alleles."""

    @abstractmethod
    def hit(self, lead: int) -> Hit: ...

    @abstractmethod
    def quantiles(self) -> pl.DataFrame:
        """Of the additive single-variant test, as `p_value_quantiles` gives them."""

    @abstractmethod
    def choose(self, variant_id: str | None) -> int:
        """The variant that a user names for a close look; by default, the strongest."""


def only_match(variant_id: str, matches: list[int], among: str) -> int:
    if len(matches) != 1:
        raise InputError(f"{len(matches)} variants are named {variant_id!r} among {among}.")
    return matches[0]
