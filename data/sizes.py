"""The largest cohort. It imports nothing heavy, so that a refusal is quick."""

MOST_SAMPLES, MOST_VARIANTS, MOST_COVARIATES = 1_000_000, 50_000_000, 1000
