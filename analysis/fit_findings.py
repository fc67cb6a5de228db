"""A fit's result, as the plots along the genome read it."""

from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from ..data.tables import listed
from .evidence import is_finding
from .findings import LIKELY, Findings, Hit, only_match
from .results import as_frame, summary, table


class FitFindings(Findings):
    measure, threshold, ceiling = "Inclusion probability", LIKELY, 1.0

    def __init__(self, result: xr.DataTree) -> None:
        self.result, self.summary = result, summary(result)
        self.trait = self.summary["data"]["trait"]
        self._columns = {
            name: column.to_numpy() for name, column in result["variants"].data_vars.items()
        }
        self.chromosomes = self._columns["chromosome"]
        self.base_pairs, self.values = self._columns["base_pair_location"], self._columns["pip"]
        self.credible_sets = table(result, "credible_sets")
        self._linkage, self._by_genotype = (
            as_frame(result["linkage"]),
            as_frame(result["by_genotype"]),
        )
        stored, regions = as_frame(result["leads"]), table(result, "regions")
        self.likely_regions = int(is_finding(regions).sum())
        self.regions = regions[stored["region"]].with_columns(stored["lead"])
        self.leads = self.regions.filter(is_finding(self.regions))["lead"].to_list()
        inflation = result["quantiles"].attrs["inflation"]
        self.inflation = None if np.isnan(inflation) else float(inflation)

    def variant(self, position: int) -> dict[str, Any]:
        return {str(name): column[position] for name, column in self._columns.items()}

    def hit(self, lead: int) -> Hit:
        region = self.regions.row(by_predicate=pl.col("lead") == lead, named=True)
        return Hit(
            lead,
            self._linkage.filter(lead=lead),
            self._by_genotype.filter(lead=lead),
            (region["start"], region["end"]),
            self.credible_sets.filter(pl.col("chromosome").cast(pl.String) == region["chromosome"]),
        )

    def quantiles(self) -> pl.DataFrame:
        return as_frame(self.result["quantiles"])

    def choose(self, variant_id: str | None) -> int:
        if variant_id is None:
            return self.regions["lead"][0]
        matches = self.regions.filter(lead_variant=variant_id)["lead"].to_list()
        names = listed(self.regions["lead_variant"].to_list())
        return only_match(variant_id, matches, f"the leads of the leading regions ({names})")
