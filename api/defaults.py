"""Defaults that Python and the command line share. It imports nothing, so `--help` is quick."""

CHAINS = 4
TUNE = 500
TIME_LIMIT = 3600.0
