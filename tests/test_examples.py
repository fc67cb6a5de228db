"""The notebooks, and the Python blocks of the README and the docs, all run.

A page's blocks share one namespace, in a folder that holds a small simulated study under the names
that the docs use: `study.bed`, `traits.tsv` with HDL and LDL, `covariates.tsv`, and variants rs0,
rs1 and so on. `bl`, `pm`, `az`, `np` and `pl` are imported, and `cohort` is read. A block that
needs other files opens with "```python own-files", and is only checked for its syntax.
There is an F2 too, `sim/cross.csv`, with the phenotypes trait and E1.
"""

import ast
import json
import re
import shutil
from pathlib import Path
from textwrap import dedent

import arviz as az
import numpy as np
import polars as pl
import pymc as pm
import pytest
from matplotlib.figure import Figure

import bayesloci as bl

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```python( own-files)?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)

# What each notebook's text says of its results, in its own names.
CLAIMS = {
    "1_first_analysis": [
        "bl.diagnose(result).converged",
        "len(sets) > 2 and sets['holds_a_true_locus'].all()",
    ],
    "2_your_own_prior": [
        "bl.diagnose(result).converged",
        "result['posterior']['enrichment'].quantile(0.025) > 0",
        "pips.filter('enhancer').select(pl.col('own') - pl.col('default')).mean().item() > 0",
    ],
    "3_diagnosing_convergence": [
        "not diagnosis.converged and diagnosis.variants['error'][0] > 0.05",
        "bl.diagnose(patient).converged",
    ],
    "4_comparing_priors": [
        "comparison.predictive.filter('worse')['prior'].to_list() == ['additive']",
        "comparison.regions['changed'].any()",
        "'The conclusion depends on the prior' in open('comparison.html', encoding='utf-8').read()",
    ],
    "5_genetic_model_of_one_snp": [
        "hit['best_model'] == 'recessive' and hit['best_model_probability'] > 0.8",
        "draws['posterior']['heterozygote'].quantile([0.055, 0.945]).prod() < 0",
        "abs(robust_draws['posterior']['beta'].mean() - hit['beta']) < hit['beta_sd']",
    ],
    "6_interacting_qtl_in_a_cross": [
        "qtl.select('chromosome', 'environment').rows() == [('1', None), ('2', None), ('1', 'E1')]",
        "pairs.filter('declared').select('chromosome_1', 'chromosome_2').rows() == [('3', '4')]",
        "bl.table(result, 'architectures')['probability'][0] < 0.8",
    ],
}


def run_cell(source, name, namespace):
    """As Jupyter would, showing the value of a final expression."""
    tree = ast.parse(source, name)
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec"), namespace)
    if last:
        value = eval(compile(ast.Expression(last.value), name, "eval"), namespace)
        print(len(value._repr_png_()) if isinstance(value, Figure) else repr(value))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_what_it_says(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for number, cell in enumerate(json.loads(path.read_text("utf-8"))["cells"]):
        if cell["cell_type"] == "code":
            assert not cell["outputs"], "Clear the outputs before committing a notebook."
            run_cell("".join(cell["source"]), f"{path.name}, cell {number}", namespace)
    for claim in CLAIMS[path.stem]:
        assert eval(claim, namespace), claim


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    cohort = bl.simulate(400, 600, loci=3, covariates=2, seed=1, prefix=folder / "study").cohort
    variants = folder / "study.bim"
    variants.write_text(variants.read_text().replace("snp", "rs"))
    (folder / "study.covar").rename(folder / "covariates.tsv")
    traits = cohort.samples.with_columns(HDL=cohort.trait, LDL=pl.Series(cohort.trait).reverse())
    traits.write_csv(folder / "traits.tsv", separator="\t")
    (folder / "sim").mkdir()
    effects = [bl.Effect("a", 1, ("1", 30))]
    bl.simulate_cross("f2", 100, effects, environments=1, path=folder / "sim/cross.csv")
    return folder


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_of_the_docs_runs(path, study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(study, tmp_path / "study"))
    cohort = bl.read_plink("study", pheno="traits.tsv", trait="HDL", covar="covariates.tsv")
    namespace = {"bl": bl, "pm": pm, "az": az, "np": np, "pl": pl, "cohort": cohort}
    text = path.read_text("utf-8")
    for block in BLOCK.finditer(text):
        # Blank lines give a traceback the page's own line numbers.
        code = compile("\n" * text.count("\n", 0, block.start(2)) + dedent(block[2]), path, "exec")
        if not block[1]:
            exec(code, namespace)
