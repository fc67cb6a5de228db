"""The table writer, against Python's formatting and polars' writer."""

import numpy as np
import polars as pl

from bayesloci.tsv import Leading, formatted, header, write_table


def cells(folder, values):
    write_table(folder / "a.tsv", pl.DataFrame({"x": values}))
    return (folder / "a.tsv").read_text().splitlines()[1:]


def test_floats_keep_six_digits_at_any_size(tmp_path):
    rng = np.random.default_rng(1)
    powers = np.concatenate([rng.uniform(-323, 308, 30_000), rng.uniform(-9, 9, 50_000)])
    limits, tens = np.finfo(float), 10.0 ** np.arange(-320, 308)
    values = [*rng.choice([-1, 1], len(powers)) * 10**powers, *2.0 ** np.arange(-1074, 1024, 3)]
    values += [*tens, *tens * 0.9999996, *tens * 0.9999994, limits.max, limits.smallest_normal]
    expected = [float(f"{value:.6g}") for value in values]
    assert list(map(float, cells(tmp_path, values))) == expected


def test_floats_are_short_but_never_read_as_integers(tmp_path):
    texts = ["0.0", "-0.0", "1.0", "100.0", "123456.0", "1.5e+6", "0.00001", "9e-6", "1e-300"]
    texts += ["-0.0000123456", "12.0005", "inf", "-inf"]
    assert cells(tmp_path, [*map(float, texts), np.nan, -np.nan, None]) == texts + ["NA"] * 3


def test_the_longest_numbers_fit_their_room(tmp_path):
    texts = ["-1.23456e-300", "-0.0000123456", str(-(2**63))]
    table = pl.DataFrame({f"{at}": [float(texts[at % 2])] * 5000 for at in range(40)})
    write_table(tmp_path / "a.tsv", table.with_columns(whole=int(texts[2])))
    lines = (tmp_path / "a.tsv").read_text().splitlines()[1:]
    assert lines == ["\t".join(texts[:2] * 20 + texts[2:])] * 5000


def test_other_columns_are_as_polars_writes_them(tmp_path):
    table = pl.DataFrame(
        {
            "a\tname": ["", None, 'a"b', "a\tb", "a\r\nb", "gène" * 5000],
            "plain": ["a", "bb", "12345678", "123456789", "é", "f"],
            "whole": [0, -1, 10, 999, 2**63 - 1, -(2**63)],
            "gaps": [1, None, 3, 4, 5, 6],
            "flag": [True, False, None] * 2,
            "kind": pl.Series(["x", "yy", "x"] * 2, dtype=pl.Enum(["yy", "x"])),
            "single": pl.Series([0.1, None, 2.5] * 2, dtype=pl.Float32),
        }
    )
    for rows in (table, table.clear()):
        write_table(tmp_path / "a.tsv", rows)
        expected = rows.write_csv(separator="\t", null_value="NA")
        assert (tmp_path / "a.tsv").read_bytes() == expected.encode()


def test_a_table_in_parts_equals_the_whole(tmp_path):
    numbers = pl.int_range(20_000, eager=True)
    table = pl.DataFrame({"id": "rs" + numbers.cast(pl.String), "n": numbers, "x": numbers / 7})
    write_table(tmp_path / "whole.tsv", table)
    parts = [header(table.columns)]
    for rows in table.iter_slices(9000):
        parts += formatted(rows[:, 2:], Leading.of(rows[:, :2]), threads=2)
    assert b"".join(parts) == (tmp_path / "whole.tsv").read_bytes()
