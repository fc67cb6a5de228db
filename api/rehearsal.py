"""Every kind of analysis on a tiny study, which compiles all that they need.

`bayesloci compile` runs this as a program, whose argument is a scratch folder.
"""

import logging
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .comparing import compare_priors
from .data.cohort import Cohort
from .data.compiled import Array
from .data.conversion import Record, Site, Unconverted, named_samples, site_frame
from .data.plink import read_plink
from .data.simulate import simulate
from .data.simulate_cross import simulate_cross
from .data_options import DataOptions
from .fitting import fit
from .log import logger
from .models.priors import PRIORS
from .models.scan_prior import ScanPrior
from .output import ResultFolder
from .predicting import predict
from .reporting import page_of
from .scan_output import FILES, write_scans
from .scanning import ScanSettings, scan
from .storage import save

_short_fit = partial(fit, chains=2, tune=20, draws=50, progress=False)


def rehearse(folder: Path) -> Iterator[str]:
    """Each step's name comes before its work."""
    yield "reading and simulating"
    prefix = folder / "study"
    cohort = simulate(300, 2000, loci=3, missing=0.02, covariates=1, prefix=prefix).cohort
    classes = np.digitize(cohort.trait, np.quantile(cohort.trait, [0.3, 0.6]))
    read = partial(read_plink, prefix, covar=f"{prefix}.covar", min_hwe_p=1e-9)
    read(keep=cohort.samples[::2])
    traits = [read(), read(pheno=classes // 2), read(pheno=classes, ordinal=True)]
    imputed = read_plink(partial(_blurred, cohort, prefix), pheno=cohort.trait)

    yield "scans"
    for trait in (*traits[:2], imputed):
        for structure in ("none", "polygenic"):
            scan(trait, structure=structure, permutations=2 * (structure == "none"))
    scan(traits[0], structure="polygenic", permutations=2)
    scan(traits[0], pcs=2)
    with ResultFolder(folder / "scanned", FILES, writes=()) as held:
        write_scans(
            traits[:1], ScanSettings(ScanPrior(), 5, 2, 0, None), held, DataOptions(), True, None
        )

    yield "cohorts, under each prior"
    marks = traits[0].variants.select("variant_id", mark=pl.col("row") % 2)
    own: dict[str, Any] = {"annotated": {"annotations": marks}}
    results = {prior: _short_fit(traits[0], prior=prior, **own.get(prior, {})) for prior in PRIORS}
    for types in ({"types": ["A"]}, {"pseudo": True}):
        _short_fit(traits[0], **types)

    yield "comparisons"
    page_of(compare_priors(results)).html()

    yield "binary and ordinal traits, polygenic terms, imputed calls and prediction"
    for trait in (*traits, imputed):
        for structure in ("none", "polygenic"):
            result = _short_fit(trait, structure=structure)
            _finish(result, folder)
            predict(result, prefix, covar=f"{prefix}.covar", max_absent=1).save(
                folder / "predicted", overwrite=True
            )

    yield "crosses"
    for kind in ("f2", "bc"):
        for environments in (0, 1):
            cross = simulate_cross(kind, 80, environments=environments, missing=0.05, step=5).cross
            results = {
                str(epistasis): _short_fit(cross, epistasis=epistasis)
                for epistasis in (False, True)
            }
            _finish(results["True"], folder)
    compare_priors(results)
    _short_fit(cross, genotypes="expected")
    _short_fit(cross.with_trait(cross.trait > 0))


def _finish(result: Any, folder: Path) -> None:
    save(result, folder / "fitted", overwrite=True)
    page_of(result).html()


def _blurred(cohort: Cohort, prefix: Path, autosomes: int) -> Unconverted:
    """The cohort as a file of genotype probabilities gives it, whichever readers are installed."""

    def records(rows: Array) -> Iterator[Record]:
        for copies in cohort.genotypes.copies(rows).T:
            certain = copies[:, None] == np.arange(3)
            yield Record(probabilities=np.where(certain, 0.9, 0.05).astype(np.float32))

    path = prefix.with_suffix(".bed")
    places = cohort.variants.select("chromosome", "base_pair_location", "variant_id").rows()
    sites = (Site(chromosome, base, name, ["A", "G"]) for chromosome, base, name in places)
    variants = site_frame(sites, autosomes, path)
    samples = named_samples(cohort.samples["IID"].to_list(), path)
    return Unconverted(path, records, variants, *samples, autosomes)


if __name__ == "__main__":
    logger.setLevel(logging.ERROR)  # No fit this short converges.
    for step in rehearse(Path(sys.argv[1])):
        print(f"Compiling: {step}.", file=sys.stderr)
