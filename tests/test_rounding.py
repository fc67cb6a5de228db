import numpy as np
import polars as pl
import pytest

from bayesloci.rounding import rounded


@pytest.mark.parametrize("digits", [3, 6])
def test_rounding_equals_decimal_formatting(digits):
    rng = np.random.default_rng(1)
    powers = np.concatenate([rng.uniform(-320, 307, 5000), rng.uniform(-20, 9, 20_000)])
    values = [*rng.choice([-1, 1], len(powers)) * 10**powers, *10.0 ** np.arange(-30, 30)]
    values += [0.0, 0.99999999, np.inf, -np.inf]
    column = pl.Series("x", [*values, np.nan, None])
    expected = [float(f"{value:.{digits}g}") for value in values]
    assert rounded(column, digits).to_list() == [*expected, None, None]


def test_rounding_leaves_its_input_alone():
    column = pl.Series("x", [1.23456])
    assert (rounded(column, 2)[0], column[0]) == (1.2, 1.23456)
