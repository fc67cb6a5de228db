"""`bayesloci predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from .defaults import MAX_ABSENT
from .log import conclude, logging_to
from .options import RunOptions, flag, for_json


def predict_command(
    fitted: Annotated[Path, typer.Argument(metavar="DIR", help="A result of `fit` on a cohort.")],
    run: RunOptions,
    bfile: Annotated[
        Path | None, flag("Data", "PREFIX", "The new samples' .bed, .bim and .fam.")
    ] = None,
    pfile: Annotated[
        Path | None, flag("Data", "PREFIX", "Or their .pgen, .pvar and .psam.")
    ] = None,
    vcf: Annotated[Path | None, flag("Data", "FILE", "Or their VCF or BCF.")] = None,
    bgen: Annotated[Path | None, flag("Data", "FILE", "Or their BGEN.")] = None,
    sample: Annotated[Path | None, flag("Data", "FILE", "The .sample of --bgen.")] = None,
    covar: Annotated[
        Path | None, flag("Data", "FILE", "The fit's covariates, by sample ID.")
    ] = None,
    missing_phenotype: Annotated[
        str | None,
        flag("Data", "CODE", "What means missing in place of -9. By default, as in the fit."),
    ] = None,
    chr_set: Annotated[
        int | None, flag("Data", "N", "The species' autosomes. By default, as in the fit.", min=1)
    ] = None,
    max_absent: Annotated[
        float, flag("Data", "SHARE", "The most genetic variance that the genotypes may lack.")
    ] = MAX_ABSENT,
    extrapolate: Annotated[
        bool, flag("Data", None, "Accept covariates that are far from the fit's.", "--extrapolate")
    ] = False,
) -> None:
    """Predict new samples' traits, with intervals, and export the weights."""
    from .predicting import FILES, predict
    from .storage import load

    result = load(fitted)
    files: dict[str, Any] = {
        "pfile": pfile,
        "vcf": vcf,
        "bgen": bgen,
        "sample": sample,
        "covar": covar,
    }
    with run.folder(FILES, files.values()) as folder, logging_to(run.out, "predict"):
        found = predict(
            result,
            bfile,
            **files,
            max_absent=max_absent,
            extrapolate=extrapolate,
            missing_code=missing_phenotype,
            autosomes=chr_set,
            threads=run.threads,
        )
        inputs = for_json({"fit": fitted, "bfile": bfile, **files})
        replace(found, summary=found.summary | {"inputs": inputs}).write(folder)
        conclude([repr(found), f"Results are in {run.out}."])
