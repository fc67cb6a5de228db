"""Cohorts: readers, packed genotypes and simulators."""
