"""The packed view of a .bed against bed-reader's."""

import pickle
from unittest.mock import Mock

import bed_reader
import numpy as np
from bed_reader import open_bed
from filesets import write_bed
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesloci.data.genotypes import Genotypes
from bayesloci.data.simulate import simulate

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
shapes = given(
    samples=st.integers(1, 270) | st.sampled_from([31, 32, 33, 63, 64, 65, 127, 128, 129]),
    variants=st.integers(1, 9),
    missing=st.sampled_from([0, 0.1, 1]),
    kept=st.sampled_from([0.05, 0.5, 0.9, 1]),
    seed=st.integers(0, 2**16),
)


def view_and_oracle(folders, samples, variants, missing, kept, seed):
    """A random selection of a new file, and the same calls as bed-reader reads them."""
    random, path = np.random.default_rng(seed), folders.mktemp("bed") / "calls.bed"
    copies = random.binomial(2, random.random(variants), (samples, variants))
    write_bed(path, np.where(random.random(copies.shape) < missing, -1, copies))
    chosen = random.random(samples) < kept
    chosen[random.integers(samples)] = True
    rows = random.permutation(variants)[: random.integers(1, variants + 1)]
    flipped = random.random(len(rows)) < 0.5
    view = Genotypes.whole(path, samples, variants).select_samples(chosen).select_variants(rows)
    a1, a2 = (
        open_bed(path, count_A1=first).read((chosen, rows), "int8") for first in (True, False)
    )
    return view.flip(flipped), np.maximum(np.where(flipped, a2, a1), -1)


def assert_matches(view, expected):
    np.testing.assert_array_equal(view.copies(np.arange(view.variant_count)), expected)
    counts = np.column_stack([(expected == copies).sum(axis=0) for copies in (0, 1, 2, -1)])
    np.testing.assert_array_equal(view.counts(), counts)
    for width in (1, 5, 21):
        columns = np.random.default_rng(width).normal(size=(len(expected), width))
        sums = np.stack([(expected == copies).T @ columns for copies in (1, 2)], axis=1)
        np.testing.assert_allclose(view.class_sums(columns), sums, atol=1e-10)


@seeded
@shapes
def test_calls_counts_and_sums_equal_bed_readers(tmp_path_factory, **shape):
    assert_matches(*view_and_oracle(tmp_path_factory, **shape))


@seeded
@shapes
def test_compacting_changes_no_call(tmp_path_factory, **shape):
    view, expected = view_and_oracle(tmp_path_factory, **shape)
    compacted = view.compacted()
    if view.sample_count <= view.source_samples / 2:
        assert compacted.source_samples == view.sample_count
    assert_matches(compacted, expected)


@seeded
@shapes
def test_packing_an_array_changes_no_call(tmp_path_factory, **shape):
    _, expected = view_and_oracle(tmp_path_factory, **shape)
    assert_matches(Genotypes.from_copies(expected), expected)


def test_a_mapped_file_pickles_as_its_path(tmp_path_factory):
    view, expected = view_and_oracle(tmp_path_factory, 2000, 400, 0.1, 0.9, seed=0)
    view.counts()
    pickled = pickle.dumps(view)
    assert len(pickled) < view.source.stat().st_size / 5
    assert_matches(pickle.loads(pickled), expected)


def test_a_block_from_bed_reader_equals_the_mapped_calls(tmp_path, monkeypatch):
    whole = simulate(203, 100, loci=1, missing=0.1, prefix=tmp_path / "c").cohort.genotypes
    genotypes = whole.select_samples(np.arange(203) % 3 > 0)
    variants = np.random.default_rng(0).integers(genotypes.variant_count, size=60)
    expected = np.hstack([genotypes.copies(variants[[at]]) for at in range(60)])
    assert genotypes.flipped[variants].any() and (expected == -1).any()
    opened = Mock(wraps=bed_reader.open_bed)
    monkeypatch.setattr(bed_reader, "open_bed", opened)
    for seed in (1, 2):  # The second time, the path holds other calls.
        found = genotypes.copies(variants)
        assert (found == expected).all() and found.dtype == np.int8 and found.flags.c_contiguous
        simulate(203, 100, loci=1, seed=seed, prefix=tmp_path / "c")
    assert opened.call_count == 1
