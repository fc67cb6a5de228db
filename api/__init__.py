"""Bayesian models of the loci behind a trait.

Names are imported on first use, so that a command loads only the libraries that it needs.
"""

from importlib import import_module
from typing import Any

from .caches import replace_unwritable_home

replace_unwritable_home()

_MODULE_OF = {
    "BetaBinomialSize": ".models.elicitation",
    "Cohort": ".data.cohort",
    "Cross": ".data.cross",
    "Effect": ".data.simulate_cross",
    "Loci": ".models.loci",
    "LociStep": ".samplers.step",
    "QTL": ".models.qtl",
    "ScaledInverseChiSquare": ".models.elicitation",
    "Trait": ".models.trait",
    "annotated": ".models.priors",
    "bayes_error": ".analysis.crosses.profiles",
    "declare_regions": ".analysis.bayes_error",
    "effective_tests": ".analysis.crosses.effective_tests",
    "bayes_r": ".models.priors",
    "frequency_dependent": ".models.priors",
    "guan_stephens": ".models.priors",
    "laplace": ".models.priors",
    "read_annotations": ".data.annotations",
    "student_t": ".models.priors",
    "compare_priors": ".comparing",
    "compile": ".compiling",
    "diagnose": ".analysis.diagnosis",
    "power_scaling": ".analysis.sensitivity",
    "fit": ".fitting",
    "guard_outliers": ".data.outliers",
    "with_structure": ".data.structure",
    "load": ".storage",
    "model_draws": ".analysis.model_draws",
    "peltola": ".models.peltola",
    "plot_acceptance": ".plotting",
    "plot_bayes_error": ".plotting",
    "plot_chains": ".plotting",
    "plot_changes": ".plotting",
    "plot_effects": ".plotting",
    "plot_genotypes": ".plotting",
    "plot_manhattan": ".plotting",
    "plot_posterior": ".plotting",
    "plot_posteriors": ".plotting",
    "plot_prior": ".plotting",
    "plot_profile": ".plotting",
    "plot_qq": ".plotting",
    "plot_region": ".plotting",
    "plot_surface": ".plotting",
    "plot_traces": ".plotting",
    "predict": ".predicting",
    "prior_implications": ".analysis.implications",
    "read_cross": ".data.rqtl",
    "rank_normal": ".data.outliers",
    "read_bgen": ".data.imputed",
    "read_bgen_traits": ".data.imputed",
    "read_pgen": ".data.imputed",
    "read_pgen_traits": ".data.imputed",
    "read_vcf": ".data.imputed",
    "read_vcf_traits": ".data.imputed",
    "read_plink": ".data.plink",
    "read_plink_traits": ".data.plink",
    "report": ".reporting",
    "save": ".storage",
    "shriner": ".models.shriner",
    "simulate": ".data.simulate",
    "simulate_cross": ".data.simulate_cross",
    "summarize": ".analysis.summarize",
    "summary": ".analysis.results",
    "table": ".analysis.results",
    "InputError": ".data.errors",
    "ScanPrior": ".models.scan_prior",
    "scan": ".scanning",
    "snp_model": ".models.snp_model",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
