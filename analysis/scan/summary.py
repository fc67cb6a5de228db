"""What a scan found, gathered as the blocks of its table go by."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from ...data.compiled import Array
from ..findings import LIKELY
from .scores import STATUSES
from .table import Rows

DETERMINED = 0.8  # Below this probability the best model is close to a guess.
_TOP_VARIANTS = 10
_TOP_COLUMNS = (
    "chromosome",
    "base_pair_location",
    "variant_id",
    "effect_allele",
    "log10_bf_average",
    "probability_association",
    "best_model",
    "best_model_probability",
    "beta",
    "beta_sd",
    "p_additive",
)


@dataclass
class ScanSummary:
    statuses: Counter[str] = field(default_factory=Counter)
    associated: int = 0
    additive_p: list[Array] = field(default_factory=list)
    leaders: list[Rows] = field(default_factory=list)

    def add(self, rows: Rows) -> None:
        codes = rows.scores["status"].to_physical().to_numpy()
        for code, status in enumerate(STATUSES):
            self.statuses[status] += int(np.count_nonzero(codes == code))
        self.associated += int((rows.scores["probability_association"].to_numpy() > LIKELY).sum())
        p_values = rows.scores["p_additive"].to_numpy().astype(np.float32)
        self.additive_p.append(p_values[~np.isnan(p_values)])
        self.leaders.append(_strongest(rows))

    def as_dict(self) -> dict[str, Any]:
        leaders = Rows(*(pl.concat(frames) for frames in zip(*self.leaders, strict=True)))
        top = _strongest(leaders).table().with_columns(inheritance=inheritance())
        return {
            "variants_by_status": dict(self.statuses),
            "associated_variants": self.associated,
            "genomic_inflation": genomic_inflation(np.concatenate(self.additive_p)),
            "top_variants": top.select(*_TOP_COLUMNS, "inheritance").to_dicts(),
        }


def inheritance() -> pl.Expr:
    """The best model of a scan's table, where the data single one out."""
    return (
        pl.when(pl.col("status") == "additive_only")
        .then(pl.lit("additive only"))
        .when(pl.col("best_model_probability") < DETERMINED)
        .then(pl.lit("undetermined"))
        .otherwise("best_model")
    )


def background_sentence(summary: dict[str, Any]) -> str:
    """What a scan with a polygenic term has to say of it."""
    kinship = "leaves out the tested chromosome"
    if not summary["leaves_chromosome_out"]:
        kinship = "is given or rests on one chromosome, so tests of its own variants lose power"
    return (
        f"The polygenic term holds {summary['polygenic_share']:.0%} of the variance. "
        f"Its kinship {kinship}."
    )


def genomic_inflation(p_values: Array) -> float | None:
    """The median chi-square statistic on one degree of freedom, over its null value."""
    if not len(p_values):
        return None
    median = max(float(np.median(p_values)), float(np.finfo(p_values.dtype).tiny))
    return (NormalDist().inv_cdf(median / 2) / NormalDist().inv_cdf(0.25)) ** 2


def _strongest(rows: Rows) -> Rows:
    """The leading rows; equal ones stay in map order."""
    rank = -rows.scores["log10_bf_average"].to_numpy()  # NaN sorts last.
    bound = np.partition(rank, min(_TOP_VARIANTS, len(rank)) - 1)[:_TOP_VARIANTS]
    leading = np.flatnonzero(rank <= np.fmax.reduce(bound, initial=-np.inf))
    return rows.take(leading[np.argsort(rank[leading], kind="stable")[:_TOP_VARIANTS]])
