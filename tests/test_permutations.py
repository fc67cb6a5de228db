from dataclasses import replace

import numpy as np
import pytest
from scan_cohorts import cohort_of, random_study

import bayesloci as bl
from bayesloci.models.scan_prior import MODELS


def statistics(table):
    return {
        "log10_bf_best": np.nanmax(table[[f"log10_bf_{name}" for name in MODELS]].to_numpy(), 1),
        "log10_bf_average": table["log10_bf_average"].to_numpy(),
        "neg_log10_p_least": -np.log10(table["p_least_uncorrected"].to_numpy()),
        "neg_log10_p_additive": -np.log10(table["p_additive"].to_numpy()),
    }


@pytest.mark.parametrize("literal", [False, True])
def test_the_batch_equals_repeated_scans_of_permuted_residuals(literal):
    copies, trait, columns = random_study(1, variants=50)
    cohort, prior = cohort_of(copies, trait, columns), bl.ScanPrior(literal=literal)
    null = bl.scan(cohort, prior=prior, permutations=39, seed=5).permutations
    design = np.column_stack([np.ones(len(trait)), columns])
    fitted, rng = design @ np.linalg.lstsq(design, trait)[0], np.random.default_rng(5)
    permuted = [replace(cohort, trait=fitted + rng.permutation(trait - fitted)) for _ in range(39)]
    scans = [statistics(bl.scan(one, prior=prior).table) for one in permuted]

    for name in scans[0]:
        values = np.array([scan[name] for scan in scans])
        for threshold in (-0.5, 0.25, 1.0, 99):
            assert null.false_positive_rate(threshold, name) == (values >= threshold).mean()
        threshold = null.threshold(0.02, name)
        assert (values >= threshold).mean() <= 0.02 < (values >= threshold - 0.001).mean()
        second_largest = np.sort(values.max(axis=1))[-2]
        assert null.genome_wide_threshold(0.05, name) == pytest.approx(second_largest)
        curve = null.table().filter(statistic=name, threshold=1.0).row(0, named=True)
        assert curve["false_positive_rate"] == (values >= 1).mean()
        assert curve["genome_wide_rate"] == pytest.approx((values.max(axis=1) >= 1).mean())


def test_thresholds_are_calibrated_on_fresh_null_traits_with_a_confounding_covariate():
    rng = np.random.default_rng(2)
    group = rng.random(300) < 0.5
    copies = rng.binomial(2, np.where(group, 0.45, 0.25)[:, None], (300, 200))
    traits = 5 * group + rng.normal(size=(401, 300))
    cohort = cohort_of(copies, traits[0], group[:, None].astype(float))
    null = bl.scan(cohort, permutations=1000, seed=3).permutations
    fresh = [statistics(r.table) for r in bl.scan([replace(cohort, trait=y) for y in traits[1:]])]
    best = np.array([scan["log10_bf_best"] for scan in fresh])
    least = np.array([scan["neg_log10_p_least"] for scan in fresh])

    def error(rate, *trials):
        return 4 * np.sqrt(rate * (1 - rate) * sum(1 / count for count in trials))

    additive = null.false_positive_rate(2, "neg_log10_p_additive")
    assert additive == pytest.approx(0.01, abs=error(0.01, 200_000))
    rate = (best >= null.threshold(0.01)).mean()
    assert rate == pytest.approx(0.01, abs=error(0.01, 200_000, best.size))
    matched, wanted = (best >= null.threshold_matching(0.01)).mean(), (least >= 2).mean()
    assert wanted > 0.02  # The least of five p-values is not a p-value.
    assert matched == pytest.approx(wanted, abs=error(wanted, 200_000, best.size))
    genomes = (best.max(axis=1) > null.genome_wide_threshold(0.2)).mean()
    assert genomes == pytest.approx(0.2, abs=error(0.2, 1000, len(best)))


def test_too_few_permutations_give_no_threshold():
    null = bl.scan(cohort_of(*random_study(4)), permutations=18).permutations
    assert null.genome_wide_threshold(0.05) is None
    assert null.threshold(1e-3) is None
    assert null.threshold_matching(1e-8) is None
    with pytest.raises(bl.InputError, match="log10_bf_best"):
        null.threshold(0.1, "bayes")
    with pytest.raises(bl.InputError, match="probability"):
        null.threshold(5)
