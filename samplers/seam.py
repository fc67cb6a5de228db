"""All that the compiled sampler does differently for a cohort and for a cross.

Each function takes a chain first, and is chosen when it is compiled, by the chain's design.
"""

from collections.abc import Callable
from typing import Any

from ..data.cross_products import CrossDesign
from ..data.products import Design
from ..data.reference import by_field
from . import cross_genotypes, cross_moves, cross_prior, snp_calls, snp_moves, snp_prior


def _either(cohort: Callable[..., Any], cross: Callable[..., Any]) -> Callable[..., Any]:
    return by_field("design", {Design: cohort, CrossDesign: cross})


load_slot = _either(snp_calls.load_slot, cross_genotypes.load_slot)
store_slot = _either(snp_calls.store_slot, cross_genotypes.store_slot)
take_products = _either(snp_calls.take_slot_products, cross_genotypes.take_products)
update_genotypes = _either(snp_calls.update_missing_calls, cross_genotypes.update_genotypes)
move_last = _either(snp_calls.move_last, cross_genotypes.move_last)
subtract_slot = _either(snp_calls.subtract_slot, cross_genotypes.subtract_slot)
log_prior = _either(snp_prior.log_prior, cross_prior.log_prior)
log_prior_ratio = _either(snp_prior.log_prior_ratio, cross_prior.log_prior_ratio)
propose = _either(snp_moves.propose, cross_moves.propose)
