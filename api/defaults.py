"""Defaults that Python and the command line share. It imports nothing, so `--help` is quick."""

CHAINS = 4
TUNE = 500
TIME_LIMIT = 3600.0
COST = 0.5  # The weight of false discoveries in the Bayes error.
ALPHA = 0.05  # The level that sets the width of a cross's tests.
MAX_ABSENT = 0.2  # The share of the genetic variance that samples to be predicted may lack.
