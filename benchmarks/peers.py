"""Running other programs' samplers, and reading their draws. A quarter of each chain is warm-up."""

import configparser
from pathlib import Path

import numpy as np
from timing import Cost, measure
from yardstick import Run, indicators

from bayesloci.data.compiled import Array

CHAINS = 2
_ONE_THREAD: list[object] = ["env", "OPENBLAS_NUM_THREADS=1"]
# The sampler's settings, and the prior of bmagwa_prior.py.
_BMAGWA = """
[sampler]
type = PMV
thin = 10
adaptation = 0
n_sample_tau2_and_missing = 10
delay_rejection = 10
p_move_size = 0.2
p_move_size_nbc = 0.25
p_move_size_nbs = 0.7
max_SNP_neighborhood_size = 20
adapt_p_move_size = 1
p_move_size_acpt_goal = 0
max_move_size = 20
flat_proposal_dist = 0
[model]
types = A,AH
[prior]
use_individual_tau2 = 0
type_A = 1
type_AH = 1
e_qg = 30
var_qg = 900
nu_sigma2 = 1
s2_sigma2 = 1
nu_tau2_A = 4
s2_tau2_A = 0.02
nu_tau2_H = 4
s2_tau2_H = 0.02
mu_alpha = 1
inv_tau2_e_const_val = 0
inv_tau2_e_val = 0.001
"""
_QTLBIM = """
suppressMessages(library(qtlbim))
given <- commandArgs(TRUE)
cross <- read.cross("csv", file = given[1], genotypes = strsplit(given[2], ",")[[1]])
cross <- qb.genoprob(jittermap(subset(cross, chr = sapply(cross$geno, class) != "X")))
draws <- qb.mcmc(cross, pheno.col = find.pheno(cross, given[3]), epistasis = given[4] == "True",
                 n.iter = as.integer(given[5]) / 10, n.thin = 10, seed = as.integer(given[6]),
                 mydir = dirname(given[7]), verbose = FALSE)
write(qb.get(draws, "iterdiag")$nqtl, given[7], 1)
"""


def run_bmagwa(
    executable: Path, prefix: Path, out: Path, iterations: int, sweep_every: int, seed: int
) -> Run:
    samples, variants = (
        Path(path).read_bytes().count(b"\n") for path in (f"{prefix}.fam", f"{prefix}.bim")
    )
    files = {"file_fam": f"{prefix}.fam", "file_g": f"{prefix}.bed"}
    length = {"do_n_iter": iterations, "verbosity": iterations, "n_rao": sweep_every}
    seeds = ",".join(str(seed * CHAINS + chain + 1) for chain in range(CHAINS))
    settings = configparser.ConfigParser()
    vars(settings)["optionxform"] = str  # Keep the keys' case.
    settings.read_string(_BMAGWA)
    settings.read_dict(
        {
            "datafiles": files | {"recode_g_to_minor_allele_count": "1"},
            "sizes": {"n": samples, "m_g": variants, "m_e": 0},
            "sampler": length | {"n_rao_burnin": iterations // 4 // sweep_every},
            "thread": {"n_threads": CHAINS, "basename": out / "chain", "seeds": seeds},
        }
    )
    out.mkdir()
    with (out / "settings.ini").open("w") as file:
        settings.write(file)
    return read_bmagwa(measure([*_ONE_THREAD, executable, out / "settings.ini"]), out)


def read_bmagwa(cost: Cost, out: Path) -> Run:
    def read(name: str, dtype: type) -> list[Array]:
        return [np.fromfile(path, dtype) for path in sorted(out.glob(f"chain*_{name}.dat"))]

    sizes = np.array(read("modelsize", np.uint32), int)
    warm = sizes.shape[1] // 4
    skipped = sizes[:, :warm].sum(axis=1)
    loci = [chain[start:] for chain, start in zip(read("loci", np.uint32), skipped, strict=True)]
    heritability = np.array(read("pve", np.float64))[:, 1::3]
    scalars = {"model_size": sizes[:, warm:], "heritability": heritability[:, warm:]}
    return Run(cost, scalars, indicators(sizes[:, warm:].ravel(), np.concatenate(loci)))


def run_qtlbim(
    cross: Path, codes: str, trait: str, epistasis: bool, out: Path, iterations: int, seed: int
) -> Run:
    """R/qtlbim discards its own warm-up. It has no model of the X chromosome."""
    out.mkdir()
    (script := out / "run.R").write_text(_QTLBIM)
    paths = [out / f"{chain}.txt" for chain in range(CHAINS)]
    command = [*_ONE_THREAD, "Rscript", script, cross.absolute(), codes, trait, epistasis]
    costs = [
        measure([*command, iterations, seed * CHAINS + chain + 1, path])
        for chain, path in enumerate(paths)
    ]
    return Run(_total(costs), {"model_size": np.array([np.loadtxt(path) for path in paths])})


def run_gemma(
    executable: Path, prefix: Path, column: int, binary: bool, out: Path, iterations: int, seed: int
) -> Run:
    """Its sparse mixed model. `column` counts the traits of the .fam from 1."""
    command = [*_ONE_THREAD, executable, "-bfile", prefix, "-n", column, "-bslmm", 1 + 2 * binary]
    command += ["-w", iterations // 4, "-s", iterations - iterations // 4, "-outdir", out]
    costs = [
        measure([*command, "-seed", seed * CHAINS + chain + 1, "-o", chain])
        for chain in range(CHAINS)
    ]
    tables = [np.genfromtxt(out / f"{chain}.hyp.txt", names=True) for chain in range(CHAINS)]
    columns = {"model_size": "n_gamma", "heritability": "pve"}
    scalars = {name: np.array([table[own] for table in tables]) for name, own in columns.items()}
    return Run(_total(costs), scalars)


def _total(costs: list[Cost]) -> Cost:
    cpu, wall, peak = np.transpose(costs)
    return Cost(cpu.sum(), wall.sum(), peak.max())
