"""Plots and report.html."""

import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import polars as pl
import pytest
from pages import figure_texts, in_browser, needs_browser, text_of
from scipy import stats
from scipy.spatial import KDTree

import bayesloci as bl
from bayesloci.analysis.plots.genome import Layout, distinct_points
from bayesloci.analysis.plots.priors import posterior_quantities
from bayesloci.analysis.results import add_to_summary, as_frame
from bayesloci.cli import main
from bayesloci.reporting import page_of
from bayesloci.scanning import ScanResult

TRAIT, PREFIX = "<script>$x^$</script>", "<b>$\\a$身"


@pytest.fixture(scope="module")
def cohort():
    simulated = bl.simulate(500, 2000, loci=3, missing=0.01, covariates=2, seed=3).cohort
    variants = simulated.variants.with_columns(
        variant_id=PREFIX + pl.col("variant_id"), chromosome="$_" + pl.col("chromosome") + "^$"
    )
    return replace(simulated, variants=variants, trait_name=TRAIT)


@pytest.fixture(scope="module")
def fitted(cohort):
    return bl.fit(cohort, progress=False)


@pytest.fixture(scope="module")
def scanned(cohort):
    return bl.scan(cohort, permutations=20)


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    def page(result):
        path = tmp_path_factory.mktemp("report") / "report.html"
        bl.report(result, path)
        return path.read_text("utf-8")

    return page


@pytest.fixture(scope="module")
def compared(cohort, fitted):
    hasty = bl.fit(cohort, types=["A"], chains=2, draws=20, tune=20, progress=False)
    return bl.compare_priors({"default": fitted, PREFIX: hasty})


@pytest.fixture(scope="module")
def pages(fitted, scanned, compared, render):
    return {"fit": render(fitted), "scan": render(scanned), "compare": render(compared)}


def run(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, arguments)))


def points(axes):
    return np.concatenate([line.get_xydata() for line in axes.lines if line.get_ls() == "None"])


def test_the_verdict_and_every_finding_come_before_the_plots(fitted, pages):
    top = text_of(pages["fit"].partition("<img")[0])
    assert "Converged: 4 chains" in top
    assert f"{float(fitted['posterior']['heritability'].mean()):.3f}" in top
    regions = bl.table(fitted, "regions")
    shown = [f" {name} " in top for name in regions["lead_variant"]]
    assert any(shown)
    assert shown == ((regions["probability"] >= 0.5) & (10 ** regions["log10_bf"] >= 3)).to_list()


@pytest.mark.parametrize("chains", [1, 2])
def test_an_unconverged_run_says_so_first(cohort, render, chains):
    result = bl.fit(cohort, chains=chains, draws=3, tune=5, progress=False)
    top = text_of(render(result).partition('class="tiles"')[0])
    assert "Not converged" in top
    assert all(problem in top for problem in bl.summary(result)["convergence"]["problems"])


def test_a_fit_s_cautions_stand_in_its_verdict(fitted):
    add_to_summary(result := fitted.copy(), cautions=["Mind the prior."])
    banner = page_of(result).verdict
    assert banner.tone == "caution" and "Mind the prior." in banner.lines


def test_a_comparison_names_the_run_that_has_not_converged(pages):
    top = text_of(pages["compare"].partition('class="tiles"')[0])
    assert "Do not rely on this comparison" in top
    assert f"{PREFIX} has not converged" in top
    assert all(PREFIX in figure for figure in figure_texts(pages["compare"]))


def test_each_prior_is_drawn_at_its_own_probability_of_a_region(compared):
    (axes,) = bl.plot_changes(compared).axes
    names = [tick.get_text().replace("\\$", "$") for tick in axes.get_yticklabels()]
    for line, result in zip(axes.lines, compared.results.values(), strict=True):
        probability = dict(bl.table(result, "regions").select("name", "probability").rows())
        assert line.get_xdata().tolist() == [probability[name] for name in names]


def test_a_trait_without_loci_has_no_findings(cohort, render):
    null = cohort.with_trait(np.random.default_rng(0).normal(size=cohort.sample_count))
    fit, scan = render(bl.fit(null, draws=200, progress=False)), render(bl.scan(null))
    assert "No region has a probability" in text_of(fit)
    assert "No variant is more likely associated than not" in text_of(scan)
    assert "Close-ups" not in fit + scan


def test_a_scan_warns_of_inflation(render):
    random = np.random.default_rng(1)
    population = np.repeat([0, 1], 100)
    copies = random.binomial(2, random.uniform(0.2, 0.8, (2, 300))[population])
    stratified = bl.Cohort.from_arrays(copies, population + random.normal(size=200))
    assert "tests are inflated" in text_of(render(bl.scan(stratified, structure="none")))


@pytest.mark.parametrize("kind", ["fit", "scan"])
def test_names_stay_text(pages, kind):
    page = pages[kind]
    assert "<script" not in page and "<b>" not in page
    assert TRAIT in text_of(page)
    manhattan, _, close_up, *_ = figure_texts(page)
    assert "$_1^$" in manhattan
    assert any(text.startswith(PREFIX) for text in manhattan)
    assert any(text.startswith(TRAIT[:15]) for text in close_up)


@needs_browser
@pytest.mark.parametrize(("kind", "width"), [("fit", 1200), ("scan", 400), ("compare", 800)])
def test_a_browser_shows_the_page(pages, tmp_path, kind, width):
    seen = in_browser(pages[kind], tmp_path, width)
    assert TRAIT in seen["text"]
    assert not {"script", "b", "link"} & set(seen["tags"])
    assert len(seen["image_widths"]) == len(figure_texts(pages[kind])) >= 2
    assert min(seen["image_widths"]) > 0
    assert seen["requests"] == []
    assert seen["overflow"] == 0
    assert seen["verdict_bottom"] < 600


def test_a_saved_result_gives_the_same_page(fitted, pages, render, tmp_path):
    bl.save(fitted, tmp_path)
    assert render(bl.load(tmp_path)) == pages["fit"]


def test_stored_linkage_and_genotypes_are_those_of_the_calls(cohort, fitted):
    lead = int(fitted["leads"]["lead"][0])
    linkage = as_frame(fitted["linkage"]).filter(lead=lead)
    own = cohort.genotypes.copies(np.array([lead]))[:, 0]
    others = cohort.genotypes.copies(linkage["variant"].to_numpy())
    for r2, other in zip(linkage["r2"], others.T, strict=True):
        called = (own >= 0) & (other >= 0)
        assert r2 == pytest.approx(np.corrcoef(own[called], other[called])[0, 1] ** 2, abs=1e-9)
    assert cohort.variants["chromosome"][linkage["variant"]].n_unique() == 1

    design = np.column_stack([np.ones(len(own)), cohort.covariates])
    adjusted = cohort.trait - design @ np.linalg.lstsq(design, cohort.trait)[0]
    means = [adjusted[own == copies].mean() + cohort.trait.mean() for copies in range(3)]
    (axes,) = bl.plot_genotypes(fitted).axes
    np.testing.assert_allclose(axes.lines[0].get_ydata(), means)
    counts = [int(tick.get_text().split()[1]) for tick in axes.get_xticklabels()]
    assert counts == np.bincount(own[own >= 0]).tolist()


def test_a_binary_trait_shows_the_share_of_cases(cohort):
    cases = cohort.trait > np.quantile(cohort.trait, 0.8)
    (axes,) = bl.plot_genotypes(bl.scan(cohort.with_trait(cases)), f"{PREFIX}snp7").axes
    own = cohort.genotypes.copies((cohort.variants["row"] == 7).arg_true().to_numpy())[:, 0]
    for (copies, lower), (_, upper) in axes.collections[0].get_segments():
        test = stats.binomtest(cases[own == copies].sum(), (own == copies).sum())
        assert (lower, upper) == pytest.approx(test.proportion_ci(method="wilson"), abs=1e-4)


def test_a_fit_and_a_scan_draw_the_same_qq_plot(fitted, scanned):
    drawn = [points(bl.plot_qq(result).axes[0]) for result in (fitted, scanned)]
    np.testing.assert_allclose(*drawn, rtol=1e-5, atol=1e-6)
    p_values = scanned.table["p_additive"].drop_nulls().sort()
    np.testing.assert_allclose(10 ** -drawn[0][:20, 1], p_values[:20], rtol=1e-5)
    np.testing.assert_allclose(10 ** -drawn[0][:20, 0] * len(p_values), np.arange(20) + 0.5)


def test_effect_sizes_are_slopes_on_the_allele_count(cohort):
    copies = cohort.genotypes.copies(np.array([np.argmax(cohort.counts[:, 2])]))[:, 0]
    trait = 3 * (np.maximum(copies, 0) + np.random.default_rng(2).normal(size=len(copies)))
    result = bl.fit(cohort.with_trait(trait), draws=100, expected_loci=0.1, progress=False)
    slope = stats.linregress(copies[copies >= 0], trait[copies >= 0])
    size = np.median(posterior_quantities(result)["effect_size"]) * trait.std()
    assert size == pytest.approx(slope.slope, abs=slope.stderr)


def test_every_move_is_named(fitted):
    (axes,) = bl.plot_acceptance(fitted).axes
    names = [tick.get_text().replace(" ", "_") for tick in axes.get_xticklabels()]
    assert names == bl.diagnose(fitted).moves["move"].to_list()


def test_thinning_leaves_no_point_far_from_one_that_is_drawn():
    random = np.random.default_rng(0)
    x, y = random.random(300_000), random.random(300_000) ** 200
    y[::7] = np.nan
    shown, known = distinct_points(x, y), ~np.isnan(y)

    distances, _ = KDTree(np.c_[x, y][shown]).query(np.c_[x, y][known])
    assert len(shown) < len(x) / 10
    assert distances.max() < 0.004


def test_chromosomes_follow_one_another():
    chromosomes = np.array(["1", "1", "1", "2", "X", "X"])
    for positions in ([100, 200, 900, 5, 70, 80], [0] * 6):
        layout = Layout.of(chromosomes, np.array(positions))
        assert layout.names.tolist() == ["1", "2", "X"]
        assert (np.diff(layout.x) > 0).all() and layout.x[-1] == 1


def test_a_million_variants_make_a_small_page(scanned, render):
    many = np.arange(1_000_000) % len(scanned.table)
    cohort, random = scanned.cohort, np.random.default_rng(0)
    variants = cohort.variants[many].with_columns(
        chromosome=(pl.int_range(pl.len()) // 500).cast(pl.String),
        base_pair_location=pl.int_range(pl.len()) % 500 * 1000,
    )
    genotypes = cohort.genotypes.select_variants(many)
    cohort = replace(cohort, variants=variants, genotypes=genotypes, counts=cohort.counts[many])
    table = scanned.table[many].with_columns(log10_bf_average=random.exponential(size=len(many)))
    assert len(render(ScanResult(table, scanned.summary, None, cohort))) < 2e6


def test_plots_leave_matplotlib_as_it_was(fitted, render):
    with matplotlib.rc_context({"font.size": 7, "svg.fonttype": "path"}):
        before = matplotlib.rcParams.copy()
        render(fitted)
        for name in ("manhattan", "region", "posterior", "traces", "chains", "acceptance"):
            assert getattr(bl, f"plot_{name}")(fitted).canvas.manager is None
        assert dict.__eq__(matplotlib.rcParams, before)
    assert bl.plot_traces(fitted)._repr_png_().startswith(b"\x89PNG")


def test_mistakes_are_explained(fitted, scanned, tmp_path):
    with pytest.raises(bl.InputError, match="leads of the leading regions"):
        bl.plot_region(fitted, "rs1")
    with pytest.raises(bl.InputError, match="0 variants are named 'rs1'"):
        bl.plot_region(scanned, "rs1")
    with pytest.raises(bl.InputError, match="Choose among"):
        bl.plot_traces(fitted, ["loci"])
    with pytest.raises(bl.InputError, match="summarize"):
        bl.report(fitted["posterior"], tmp_path / "report.html")
    with pytest.raises(bl.InputError, match="summarize"):
        bl.diagnose(fitted["posterior"])
    with pytest.raises(bl.InputError, match="A scan has its own"):
        bl.table(scanned, "variants")
    with pytest.raises(bl.InputError, match="A scan has its own"):
        bl.save(scanned, tmp_path)


@pytest.mark.parametrize("command", [["scan"], ["fit", "--draws", 50, "--tune", 50]])
def test_commands_write_a_report_unless_told_not_to(tmp_path, command):
    bl.simulate(200, 300, loci=2, seed=1, prefix=tmp_path / "c")
    arguments = [*command, "--bfile", tmp_path / "c", "--out", tmp_path / "out", "--overwrite"]
    run(*arguments)
    assert "200 samples" in text_of((tmp_path / "out/report.html").read_text("utf-8"))

    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    program += "from bayesloci.cli import main; main()"
    words = [sys.executable, "-c", program, *map(str, arguments), "--no-report"]
    modules = subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
    assert "numba" in modules and "matplotlib" not in modules
    assert not (tmp_path / "out/report.html").exists()
