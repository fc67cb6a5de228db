"""Defaults that Python and the command line share. It imports nothing, so `--help` is quick."""

CHAINS = 4
TUNE = 500
TIME_LIMIT = 3600.0
COST = 0.5  # The weight of false discoveries in the Bayes error.
ALPHA = 0.05  # The level that sets the width of a cross's tests.
