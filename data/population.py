"""What cohorts and crosses share: samples with one trait and its covariates."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from .algebra import residuals_of
from .compiled import Array
from .errors import InputError, UnusableTraitError
from .filters import reasons
from .kinship import Kinship
from .tables import listed
from .traits import level_name

MOST_LEVELS = 20
_COLLINEAR = 1e-8


@dataclass(frozen=True, eq=False, kw_only=True)
class Population:
    """The analysed samples, apart from their genotypes."""

    samples: pl.DataFrame  # FID and IID
    trait: Array
    trait_name: str
    covariates: Array  # (samples, columns), without the intercept
    covariate_names: tuple[str, ...] = ()
    samples_left_out: dict[str, int] = field(default_factory=dict)  # by reason
    case: str | None = None  # for a binary trait, the input's value that `trait` codes as 1
    ordinal: bool = False  # whether the trait's values are ordered classes
    level_names: tuple[str, ...] = ()  # of an ordinal trait's values 1, 2 and so on, if named
    kinship: Kinship | None = None  # the covariance of a polygenic background, if there is one
    notes: tuple[str, ...] = ()  # what else a user should know about how the input was read

    @property
    def sample_count(self) -> int:
        return len(self.trait)

    @cached_property
    def basis(self) -> Array:
        """Orthonormal columns that span the intercept, which is first, and the covariates."""
        return covariate_basis(self.covariates)

    @cached_property
    def levels(self) -> Array:
        """The classes of a binary or ordinal trait, in order. A quantitative one has none."""
        return np.unique(self.trait) if self.ordinal or self.case is not None else np.empty(0)

    @property
    def flat_basis(self) -> Array:
        """The columns of `basis` whose effects have a flat prior: a liability's intercept alone."""
        return self.basis[:, :1] if len(self.levels) else self.basis

    @cached_property
    def shrunk_basis(self) -> Array:
        """The rest of `basis`, and then the polygenic background's components."""
        rest = self.basis[:, self.flat_basis.shape[1] :]
        return np.hstack([rest, self.kinship.vectors]) if self.kinship else rest

    def residualise(self, values: Array) -> Array:
        """What the intercept and the covariates leave of a vector, or of each column."""
        return residuals_of(self.basis, values)

    def with_trait(self, values: Any, name: str | None = None) -> Self:
        """The same samples with another trait: a number for each, in their order.

        An ordinal trait stays so if the values are among its levels. Otherwise 0 and 1 are binary.
        """
        trait = np.array(values, float)
        if trait.shape != self.trait.shape or not np.isfinite(trait).all():
            raise InputError(
                f"The trait must be {self.sample_count:,} finite numbers, one for each analysed "
                f"sample, but has shape {trait.shape} and {np.isfinite(trait).sum():,} of them."
            )
        changed = replace(self, trait=trait, trait_name=name or self.trait_name)
        if not (self.ordinal and np.isin(trait, self.levels).all()):
            case = (self.case or "1") if np.isin(trait, (0, 1)).all() else None
            changed = replace(changed, case=case, ordinal=False, level_names=())
        changed.check_trait("The trait")
        return changed

    def check_trait(self, source: str) -> None:
        """Refuse a trait that leaves nothing for the loci to explain, or has too many levels."""
        if len(self.levels) > MOST_LEVELS:
            raise InputError(
                f"{source} has {len(self.levels):,} levels, and an ordinal trait's limit is "
                f"{MOST_LEVELS}. Merge some, or give --rank-normal in place of --ordinal."
            )
        if (spread := np.ptp(self.trait)) == 0:
            value = "the same class" if len(self.levels) else f"the value {self.trait[0]:g}"
            raise UnusableTraitError(
                f"{source} is constant: all {self.sample_count:,} analysed samples have {value}. "
                "Choose a trait that varies, with --pheno and --pheno-name.",
                "constant",
            )
        scaled = self.trait / spread
        if self.residualise(scaled).std() < _COLLINEAR * scaled.std():
            raise UnusableTraitError(
                f"{source} is fully explained by the covariates ({listed(self.covariate_names)}). "
                "If it is one of them, choose the others with --covar-name.",
                "fully explained by the covariates",
            )

    def _tallies(self) -> dict[str, tuple[int, dict[str, int]]]:
        """For each kind of thing that was read, the number kept and those left out by reason."""
        return {"samples": (self.sample_count, self.samples_left_out)}

    def accounting(self) -> dict[str, Any]:
        """What was read, kept and left out, ready for JSON."""
        trait: dict[str, Any] = {"name": self.trait_name, "type": "quantitative"}
        if self.case is not None:
            cases = int(self.trait.sum())
            controls = self.sample_count - cases
            trait |= {"type": "binary", "case": self.case, "cases": cases, "controls": controls}
        elif self.ordinal:
            names = [level_name(value, self.level_names) for value in self.levels]
            counts = np.unique(self.trait, return_counts=True)[1].tolist()
            trait |= {"type": "ordinal", "levels": names, "counts": counts}
        return {
            "trait": trait,
            **{what: _account(*tally) for what, tally in self._tallies().items()},
            "covariates": list(self.covariate_names),
            "redundant_covariates": len(self.covariate_names) + 1 - self.basis.shape[1],
            "notes": list(self.notes),
        }

    def log_lines(self) -> list[str]:
        """`accounting`, for people."""
        account, kind = self.accounting(), "quantitative"
        if self.case is not None:
            template = "binary; {cases:,} cases (the value {case}) and {controls:,} controls"
            kind = template.format(**account["trait"])
        elif self.ordinal:
            levels = map("{} ({:,})".format, account["trait"]["levels"], account["trait"]["counts"])
            kind = f"ordinal; {' < '.join(levels)}"
        lines = [f"Trait {self.trait_name}: {kind}."]
        for what in self._tallies():
            read, kept, left_out = account[what].values()
            why = f" Left out: {reasons(left_out)}." if left_out else ""
            lines.append(f"{what.capitalize()}: {kept:,} kept of {read:,} read.{why}")
        lines.append(f"Covariates: {listed(self.covariate_names, 20) or 'none'}.")
        if redundant := account["redundant_covariates"]:
            lines.append(f"Constant or collinear covariates, which change nothing: {redundant}.")
        return [*lines, *self.notes]


def _account(kept: int, left_out: dict[str, int]) -> dict[str, Any]:
    return {"read": kept + sum(left_out.values()), "kept": kept, "left_out": dict(left_out)}


def covariate_basis(covariates: Array) -> Array:
    """An orthonormal basis, intercept first, that ignores units and redundant columns."""
    samples = len(covariates)
    varying = covariates[:, np.ptp(covariates, axis=0) > 0]
    scaled = (varying - varying[0]) / np.ptp(varying, axis=0)
    centred = scaled - scaled.mean(axis=0)
    left, singular, _ = np.linalg.svd(
        centred / np.linalg.norm(centred, axis=0), full_matrices=False
    )
    span = left[:, singular > _COLLINEAR * singular.max(initial=0)]
    return np.column_stack([np.full(samples, samples**-0.5), span])
