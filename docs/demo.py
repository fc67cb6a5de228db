"""Simulate a cohort with linkage disequilibrium, fit it, and set the findings beside the truth."""

import polars as pl

import bayesloci as bl

HERITABILITY = 0.5

simulation = bl.simulate(
    samples=2000, variants=20_000, loci=10, heritability=HERITABILITY, types=["A", "D", "R"], seed=1
)
print(f"Fitting {simulation.cohort}. The first run also compiles the sampler.", flush=True)
result = bl.fit(simulation.cohort)

position = pl.col("base_pair_location")
regions = bl.table(result, "regions")
found = (
    simulation.truth.join(regions, on="chromosome")
    .filter(position.is_between("start", "end"))
    .join(bl.table(result, "variants").select("variant_id", "pip"), on="variant_id")
    .sort("variance_explained", descending=True)
)
in_sets = set(bl.table(result, "credible_sets")["variant_id"])
print("\nThe truth                        What was found")
print("variant    type  variance share  region  variant  type  in a credible set")
for locus in found.iter_rows(named=True):
    kind = locus["best_type"] if locus["probability"] >= 0.5 else "-"
    print(
        "{variant_id:<11}{type:<6}{variance_explained:<16.3f}{probability:<8.2f}{pip:<9.2f}".format(
            **locus
        )
        + f"{kind:<6}{'yes' if locus['variant_id'] in in_sets else 'no'}"
    )

false = regions.filter(pl.col("probability") >= 0.5).join(found, on="name", how="anti")
summary = bl.summary(result)
print("\nDominant (D) and recessive (R) loci are both of the fitted type AH.")
print(f"Regions above 0.5 without a true locus: {len(false)}")
print(
    "Heritability: {mean:.2f} ({lower:.2f} to {upper:.2f})".format(**summary["heritability"]),
    f"for a true {HERITABILITY}. Converged: {summary['converged']}.",
)
