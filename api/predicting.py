"""Scoring new samples with a fit's result."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from .analysis.prediction.plink_scores import plink_scores, score_text
from .analysis.prediction.predictor import Predictor
from .analysis.prediction.scoring import predict_samples
from .analysis.prediction.weight_tables import (
    covariate_table,
    weight_table,
    weighted_variants,
)
from .analysis.results import FORMAT_VERSION, summary
from .data.compiled import Array
from .data.errors import InputError
from .data.frames import TableLike
from .data.matching import Matches, match_variants, without_contradicted
from .data.new_covariates import check_like_fitted, new_design
from .data.new_samples import NewSamples
from .data.tables import listed
from .data_options import DataOptions
from .defaults import MAX_ABSENT
from .limits import check_settings
from .log import logger
from .output import ResultFolder
from .storage import load

_TABLES, _FOR_PLINK = ("predictions", "weights", "covariate_weights"), "additive_weights.tsv"
FILES = (*(f"{name}.tsv" for name in _TABLES), _FOR_PLINK, "summary.json")
_NOTABLE_SHARE = 0.05
_OTHER_BUILD = "The new positions seem to be of another genome build than the fit's."
_LIFT = f"{_OTHER_BUILD} Lift them over, or give both files dbSNP's rs IDs."
_LACKING = "Unusable variants and missing or uncertain calls"


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict` returns. Each table is named as its file is."""

    predictions: pl.DataFrame
    weights: pl.DataFrame
    additive_weights: pl.DataFrame
    covariate_weights: pl.DataFrame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        found, options = self.summary, self.summary["plink2_options"]
        counts = "; ".join(f"{count:,} {how}" for how, count in found["matches"].items() if count)
        return (
            f"Predicted {found['trait']['name']} for {found['samples']:,} samples.\n"
            f"Variants: {found['variants']:,} used of {len(self.weights):,} with a weight "
            f"({counts or 'the fit found no loci'}).\n"
            f"{_LACKING} hold {found['missing_share']:.1%} of the genetic variance."
            + f"\nFor additive_weights.tsv, give plink2 {options} too."
            * bool(options)
        )

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the files of `bayesloci predict`."""
        with ResultFolder(folder, FILES, overwrite) as held:
            self.write(held)

    def write(self, folder: ResultFolder) -> None:
        with folder.staging():
            for name in _TABLES:
                folder.write_table(f"{name}.tsv", getattr(self, name))
            folder.write_text(_FOR_PLINK, score_text(self.additive_weights))
            folder.write_json("summary.json", self.summary)


def predict(
    result: xr.DataTree | str | Path,
    genotypes: Any = None,
    *,
    pfile: str | Path | None = None,
    vcf: str | Path | None = None,
    bgen: str | Path | None = None,
    sample: str | Path | None = None,
    covar: TableLike | None = None,
    max_absent: float = MAX_ABSENT,
    extrapolate: bool = False,
    missing_code: str | float | None = None,
    autosomes: int | None = None,
    threads: int | None = None,
) -> Prediction:
    """Predict new samples' traits from the model-averaged posterior.

    Parameters
    ----------
    result
        What `fit` or `summarize` returned for a cohort, or the folder that it was saved in.
    genotypes
        The prefix of a PLINK fileset. After `Cohort.from_arrays`, an array with the same columns.
    pfile, vcf, bgen, sample
        Genotypes in another format, as `read_pgen`, `read_vcf` and `read_bgen` take them.
    covar
        The fit's covariates, in any form that `read_plink` takes. Unknown values take the training
        samples' mean, and widen the interval.
    max_absent
        The largest share of the genetic variance that the genotypes may leave unknown.
    extrapolate
        Accept covariates whose values suggest another coding or unit than the fit's.
    missing_code, autosomes
        As in `read_plink`. `autosomes` defaults to the fit's.
    """
    check_settings({"threads": threads, "max_absent": max_absent})
    result = result if isinstance(result, xr.DataTree) else load(result)
    predictor, fitted = Predictor.of(result), summary(result)
    variants = weighted_variants(result, predictor)
    others = {"pfile": pfile, "vcf": vcf, "bgen": bgen, "sample": sample}
    if isinstance(genotypes, str | os.PathLike | None):
        given = (others | {"bfile": genotypes}).items()
        paths: dict[str, Any] = {name: Path(path) for name, path in given if path}
        new = NewSamples.from_files(DataOptions(**paths).source(), autosomes or predictor.autosomes)
    elif any(others.values()):
        raise InputError("Give the genotypes as an array or as files, and not as both.")
    else:
        new = NewSamples.from_copies(genotypes, variants, fitted["data"]["variants"]["read"])
    if missing_code is None:
        missing_code = fitted.get("inputs", {}).get("missing_phenotype")
    design = new_design(new, predictor.covariate_names, predictor.categories, covar, missing_code)
    if not extrapolate:
        moments = predictor.covariate_means, predictor.covariate_covariance.diagonal()
        for covariate in zip(predictor.covariate_names, design.T, *moments, strict=True):
            check_like_fitted(*covariate)

    matches = match_variants(variants, new.variants, new.ordered)
    if len(variants) and not matches.usable.any():
        raise InputError(_nothing_in_common(variants, new.variants, matches))
    calls = new.calls(matches.position[matches.usable]).flip(matches.swapped[matches.usable])
    matches, calls = without_contradicted(matches, variants, calls, threads)
    usable, weights = matches.usable, weight_table(predictor, variants, new.variants, matches)
    predictions = new.samples.hstack(predict_samples(predictor, calls, usable, design, threads))
    shares = predictions["missing_share"].to_numpy()
    if round(shares.mean(), 9) > max_absent:
        raise InputError(
            _too_much_absent(shares.mean(), max_absent, weights, new.variants, matches)
        )
    cautions = [*_of_fit(fitted), *_of_calls(shares), *_of_covariates(predictor, design, covar)]
    cautions += [f"{_OTHER_BUILD} Variants were matched by ID and alleles."] * matches.other_build
    for caution in cautions:
        logger.warning(caution)
    for_plink = plink_scores(weights, new.variants, matches)
    found = {
        "format_version": FORMAT_VERSION,
        "trait": fitted["data"]["trait"],
        "samples": len(predictions),
        "variants": int(usable.sum()),
        "matches": matches.counts(),
        "missing_share": float(shares.mean()),
        "samples_lacking_covariates": int(np.isnan(design).any(axis=1).sum()),
        "intercept": float(predictor.fixed[0, 0]),
        "residual_variance": predictor.residual_variance,
        "cut_points": predictor.cuts[0].tolist(),
        "converged": fitted["converged"],
        "cautions": cautions,
        "plink2_options": for_plink.options,
        "settings": {
            "max_absent": max_absent,
            "extrapolate": extrapolate,
            "missing_code": missing_code,
        },
        "fit": {name: fitted[name] for name in ("fingerprints", "seed", "versions")},
    }
    tables = weights, for_plink.table, covariate_table(predictor)
    return Prediction(predictions, *tables, found)


def _nothing_in_common(variants: pl.DataFrame, offered: pl.DataFrame, matches: Matches) -> str:
    template = "{} at {}:{} ({}/{})"
    columns = "variant_id", "chromosome", "base_pair_location", "effect_allele", "other_allele"
    ours, theirs = (
        "; ".join(template.format(*row) for row in each.select(columns).head(2).rows())
        for each in (variants, offered)
    )
    counts = ", ".join(f"{count:,} {how}" for how, count in matches.counts().items() if count)
    cause = _LIFT if matches.other_build else "Check their genome build, chromosomes and alleles."
    return (
        f"No variant of the fit matches the new genotypes ({counts}). The fit has {ours}. They "
        f"have {theirs or 'none'}. {cause}"
    )


def _too_much_absent(
    share: float, most: float, weights: pl.DataFrame, offered: pl.DataFrame, matches: Matches
) -> str:
    lost = weights.filter(pl.col("matched_id").is_null()).sort("variance_share", descending=True)
    counts = "".join(f", {count:,} {how}" for how, count in lost["match"].value_counts().rows())
    message = (
        f"{_LACKING} hold {share:.0%} of the fit's genetic variance, over "
        f"the limit of {most:.0%}. Of {len(weights):,} variants with a weight, "
        f"{len(weights) - len(lost):,} match{counts}. "
    )
    if len(lost):
        message += f"The weightiest that are lost: {listed(lost['variant_id'], 3)}. "
    absent = lost.filter(match="absent")["variant_id"]
    if matches.other_build:
        message += f"{_LIFT} "
    elif moved := absent.is_in(offered["variant_id"].implode()).sum():
        message += f"{moved:,} have their ID at another position: is the genome build the same? "
    return message + (
        "Impute them, fit again on the shared variants (--extract), or accept a poorer prediction "
        "with a higher --max-absent (max_absent in Python)."
    )


def _of_fit(fitted: dict[str, Any]) -> list[str]:
    cautions = []
    if not fitted["converged"]:
        cautions.append("The fit had not converged, so its predictions may be poor.")
    if any("rank-normalised" in note for note in fitted["data"]["notes"]):
        cautions.append("The fit's trait was rank-normalised, and predictions are on that scale.")
    return cautions


def _of_calls(shares: Array) -> list[str]:
    if not (count := np.count_nonzero(shares > _NOTABLE_SHARE)):
        return []
    return [
        f"{_LACKING} hold, in {count:,} samples, over {_NOTABLE_SHARE:.0%} "
        f"of the genetic variance, and up to {shares.max():.0%}. Their predictions lie nearer the "
        "mean, with wider intervals: see `missing_share`."
    ]


def _of_covariates(predictor: Predictor, design: Array, covar: TableLike | None) -> list[str]:
    if covar is not None and not predictor.covariate_names:
        return ["The fit has no covariates, so --covar is not used."]
    if not (lacking := np.isnan(design)).any():
        return []
    names = np.compress(lacking.any(axis=0), predictor.covariate_names)
    return [
        f"{lacking.any(axis=1).sum():,} samples lack covariates of the fit ({listed(names)}). They "
        "take the training samples' means, with wider intervals. Give their values with --covar, "
        "where a column named sex gives sex."
    ]
