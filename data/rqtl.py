"""Read an experimental cross from R/qtl's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from .compiled import Array
from .cross import Cross
from .cross_codes import Calls, read_calls
from .cross_files import Sheet, read_sheet
from .cross_x import groups_for_z, read_x, x_covariates
from .design import analysed_samples, check_rank, design_columns, design_matrix, design_rank
from .errors import InputError, check_rules
from .filters import Tally
from .genetic_map import gaps, make_loci, on_x
from .inheritance import (
    KINDS,
    MAP_FUNCTIONS,
    MISSING,
    Multipoint,
    call_likelihoods,
    cockerham,
    is_inbred,
    smooth,
    state_count,
    state_genotypes,
    step_matrices,
)
from .missing_values import MissingCode
from .sample_tables import Names, SampleTable, as_names
from .tables import Column, PathLike, listed, read_rows
from .traits import Coding, Covariate, Ordinal, Trait, parse_covariates, parse_trait

_NOT_TRAITS = ("", "id", "sex", "pgm")
_MORGANS = 5  # A map whose every chromosome is shorter than this is probably not in cM.


@dataclass(frozen=True)
class Genetics:
    """How calls become genotype probabilities."""

    kind: str | None = None
    genotypes: Sequence[str] | None = None
    step: float = 1.0
    map_function: str = "haldane"
    error_rate: float = 1e-4

    def __post_init__(self) -> None:
        rules = {
            f"The kind of cross must be one of {listed(KINDS)}": self.kind in (None, *KINDS),
            "The step must be 0, or from 0.01 to 100 cM": not self.step or 0.01 <= self.step <= 100,
            "The map function must be haldane or kosambi": self.map_function in MAP_FUNCTIONS,
            "The error rate must be from 1e-12 to 0.25": 1e-12 <= self.error_rate <= 0.25,
        }
        check_rules(rules)


def read_cross(
    path: PathLike,
    *,
    pheno: PathLike | None = None,
    trait: str | int | None = None,
    covariates: Names = (),
    environments: Names = (),
    kind: str | None = None,
    genotypes: Sequence[str] | None = None,
    step: float = 1.0,
    map_function: str = "haldane",
    error_rate: float = 1e-4,
    categorical: Names = (),
    missing_code: MissingCode = None,
    case: str | int | None = None,
    quantitative: bool = False,
    ordinal: Ordinal = False,
) -> Cross:
    """Read R/qtl's csv or csvr, or with `pheno` its csvs or csvsr.

    Args:
        pheno: The file of phenotypes, if `path` has only IDs and genotypes.
        trait: A phenotype's name, or its number from 1. It is needed if there are several.
        covariates: Phenotypes that are always in the model.
        environments: Phenotypes that may have an effect, and may interact with loci.
        kind: "bc", "f2", "riself" or "risib". By default the genotype codes tell.
        genotypes: The codes of AA, AB, BB and perhaps "not BB" and "not AA"; or of the only two.
        step: The cM between pseudomarkers. With 0 the loci are the markers.
        map_function: "haldane" or "kosambi".
        error_rate: The probability that a call is wrong.
        categorical: Covariates and environments whose numbers stand for categories.
        missing_code: A missing phenotype's codes, beside `-`, `NA` and an empty cell.
        case: The value of a binary trait that marks a case.
        quantitative: Read 0/1, 1/2 and 0/1/2 as measurements.
        ordinal: True if the trait's numbers are ordered classes; or its levels, from the lowest up.
    """
    genetics = Genetics(kind, genotypes, step, map_function, error_rate)
    coding = Coding(missing_code, case, quantitative, as_names(categorical), ordinal, plink=False)
    sheet = read_sheet(read_rows(path), pheno)
    return assemble_cross(
        sheet, genetics, coding, trait, as_names(covariates), as_names(environments)
    )


def assemble_cross(
    sheet: Sheet,
    genetics: Genetics,
    coding: Coding,
    trait_name: str | int | None,
    covariate_names: Sequence[str | int],
    environment_names: Sequence[str | int],
) -> Cross:
    table = sheet.phenotypes
    trait, fixed, varying = _phenotypes(
        table, coding, trait_name, covariate_names, environment_names
    )
    loci, locus_of = make_loci(sheet.markers, genetics.step, len(sheet.ids))
    calls = read_calls(sheet, genetics.kind, genetics.genotypes)
    states, groups, x_notes = _states(sheet, calls)
    tally = _analysed(table, trait, [*fixed, *varying], groups)
    kept, groups = tally.kept, groups[tally.kept].astype(int)
    design, design_notes = design_columns(fixed, kept)
    environments = _environments(varying, kept, table.source)
    design, group_notes = _with_groups(design, environments, groups)
    ids = sheet.ids.filter(kept)
    cross = Cross(
        kind=calls.kind,
        loci=loci,
        multipoint=_multipoint(calls.kind, loci, locus_of, states[:, kept], genetics),
        codings=cockerham(calls.kind, groups),
        environments=design_matrix(environments, len(ids)),
        environment_names=tuple(environments),
        genotype_names=tuple(calls.names.get(call, "?") for call in state_genotypes(calls.kind)),
        marker_count=len(sheet.markers),
        markers_left_out=sheet.markers_left_out,
        samples=pl.DataFrame({"FID": ids, "IID": ids}),
        trait=trait.values[kept],
        trait_name=trait.name,
        covariates=design_matrix(design, len(ids)),
        covariate_names=tuple(design),
        samples_left_out=tally.left_out,
        case=trait.case,
        ordinal=trait.ordinal,
        level_names=trait.level_names,
        notes=(
            *calls.notes,
            *x_notes,
            *design_notes,
            *group_notes,
            *_oddities(sheet, states[:, kept]),
        ),
    )
    check_rank(cross.basis)
    cross.check_trait(trait.source)
    return cross


def _phenotypes(
    table: SampleTable,
    coding: Coding,
    trait: str | int | None,
    covariates: Sequence[str | int],
    environments: Sequence[str | int],
) -> tuple[Trait, list[Covariate], list[Covariate]]:
    covariates, environments = (
        [column.name for column in table.expand(names)] for names in (covariates, environments)
    )
    others = table.select([*covariates, *environments])
    taken = [column.name for column in others.columns]
    column = _only_trait(table, taken) if trait is None else table.column(trait)
    if len({column.name, *taken}) <= len(covariates) + len(environments):
        raise InputError(
            f"A phenotype can be only one of the trait ({column.name}), a covariate "
            f"({listed(covariates) or 'none'}) and an environment "
            f"({listed(environments) or 'none'}), and only once."
        )
    parsed = parse_covariates(others, coding)
    return parse_trait(table, column, coding), parsed[: len(covariates)], parsed[len(covariates) :]


def _only_trait(table: SampleTable, taken: Sequence[str]) -> Column:
    row_numbers = [str(number) for number in range(1, len(table.positions) + 1)]
    free = [
        column
        for column in table.columns
        if column.name.lower() not in _NOT_TRAITS
        and column.name not in taken
        and column.cells.to_list() != row_numbers
    ]
    if not free:
        raise InputError(
            f"{table.source} has no trait, only {listed(each.name for each in table.columns)}. "
            "If the phenotypes are in a second file, give it with --pheno."
        )
    if len(free) > 1:
        raise InputError(
            f"{table.source} has several phenotypes. Choose the trait with --pheno-name: "
            f"{listed((column.name for column in free), 20)}."
        )
    return free[0]


def _states(sheet: Sheet, calls: Calls) -> tuple[Array, Array, list[str]]:
    """The calls as `call_likelihoods` numbers them, and each sample's group on X."""
    states, is_x = calls.calls.copy(), on_x(sheet.markers["chromosome"])
    if calls.kind != "f2":
        first, second = state_genotypes(calls.kind)
        states = np.select([states == first, states == second], [0, 1], MISSING).astype(np.int8)
    if not is_inbred(calls.kind) and sheet.markers["chromosome"].is_in(["Z", "W"]).any():
        note = "Z and W are mapped as autosomes, with sex as a covariate."
        return states, groups_for_z(sheet.phenotypes), [note]
    if is_inbred(calls.kind) or not is_x.any():
        return states, np.zeros(len(sheet.ids)), []
    groups, states[is_x], notes = read_x(calls.kind, calls.calls[is_x], sheet.phenotypes)
    return states, groups, notes


def _analysed(
    table: SampleTable, trait: Trait, covariates: list[Covariate], groups: Array
) -> Tally:
    extra = {"with no genotypes": table.extra_rows} if table.extra_rows else {}
    tally = Tally(np.ones(table.sample_count, bool), extra)
    tally.leave_out(~table.has_row(), "with no phenotypes")
    tally.leave_out(np.isnan(groups), "with a missing sex or pgm, which X needs")
    return analysed_samples(tally, trait, covariates)


def _environments(parsed: list[Covariate], kept: Array, source: str) -> dict[str, Array]:
    columns = {}
    for environment in parsed:
        if np.ptp(environment.values[kept]) == 0:
            raise InputError(
                f"{source}, column {environment.name}: all analysed samples have one value, so it "
                "cannot be an environment."
            )
        for name, values in environment.columns(kept).items():
            scaled = (values - values[0]) / np.ptp(values)
            columns[name] = (scaled - scaled.mean()) / scaled.std()
    return columns


def _with_groups(
    design: dict[str, Array], environments: dict[str, Array], groups: Array
) -> tuple[dict[str, Array], list[str]]:
    """Add a mean for each group on X, unless covariates or environments already provide it."""
    rank = partial(design_rank, len(groups))
    added: dict[str, Array] = {}
    for name, values in x_covariates(groups).items():
        if rank(design, environments, added, {name: values}) > rank(design, environments, added):
            added[f"X:{name}"] = values
    notes = [f"Covariates for the X chromosome: {listed(added)}."] if added else []
    return design | added, notes


def _multipoint(
    kind: str, loci: pl.DataFrame, locus_of: Array, states: Array, genetics: Genetics
) -> Multipoint:
    is_x = on_x(loci["chromosome"])
    tables = np.log([call_likelihoods(kind, x, genetics.error_rate) for x in (False, True)])
    logs = np.zeros((len(loci), states.shape[1], state_count(kind)))
    for locus, calls in zip(locus_of, states, strict=True):
        logs[locus] += tables[int(is_x[locus]), calls]
    logs -= logs.max(axis=2, keepdims=True)
    return smooth(
        step_matrices(kind, gaps(loci), is_x, genetics.map_function), np.exp(logs, out=logs)
    )


def _oddities(sheet: Sheet, states: Array) -> list[str]:
    notes = []
    if uncalled := int((states == MISSING).all(axis=0).sum()):
        notes.append(f"Samples with no calls, which say nothing about loci: {uncalled:,}.")
    markers = sheet.markers
    if (
        markers["cm"].to_numpy().max() < _MORGANS
        and len(markers) > 2 * markers["chromosome"].n_unique()
    ):
        notes.append(f"No position passes {_MORGANS} cM. If they are Morgans, multiply by 100.")
    return notes
