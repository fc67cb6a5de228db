"""`bayesloci compare`."""

from pathlib import Path
from typing import Annotated

import typer

from .data.errors import InputError
from .log import conclude, logging_to
from .options import RunOptions, SchedulerFlag, flag


def compare_command(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR DIR...", help="Results of `fit`. The first is the reference."),
    ],
    run: RunOptions,
    model: Annotated[
        list[Path] | None,
        flag("Model", "FILE.py", "Once for each result that was fitted with --model, in order."),
    ] = None,
    scheduler: SchedulerFlag = None,
) -> None:
    """Compare the results of different priors for the same data."""
    from .comparing import FILES, compare_priors, write_comparison
    from .rebuilding import models_from_files
    from .reporting import page_of
    from .storage import load

    places = [folder.resolve() for folder in folders]
    if len(set(places)) < len(places):
        raise InputError("A folder is given twice. Give each result once.")
    if run.out.resolve() in places:
        raise InputError(f"{run.out} is one of the results. Give the comparison another --out.")
    names = [place.name for place in places]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    results = dict(zip(names, map(load, folders), strict=True))
    with run.folder(FILES, model or ()) as folder, logging_to(run.out, "compare"):
        models = models_from_files(results, model, run.threads) if model else None
        comparison = compare_priors(
            results, models=models, seed=run.seed, threads=run.threads, scheduler=scheduler
        )
        with folder.staging():
            write_comparison(comparison, folder)
            folder.write_report("report.html", page_of(comparison).html())
        conclude([repr(comparison), f"Results are in {run.out}."])
