"""A seeded mutation fuzzer for the readers. `python tests/fuzzing.py 20000` is a long run.

Each case damages one sound file in a few ways. Reading it must then give finite numbers or an
`InputError`: any other exception, a warning or a hang is a finding.
"""

import faulthandler
import gzip
import random
import re
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from filesets import SmallStudy, write_rows

import bayesloci as bl
from bayesloci.analysis.regions import make_regions
from bayesloci.data.fingerprints import fingerprints

_HANG_SECONDS = 120
_CELL = re.compile(rb"[^\t\n, ;]+")
_MARKS = [*(bytes([mark]) for mark in b"\t\n\r ,;\"'#.-\0\xff"), b"\xef\xbb\xbf", b"\xc2\xa0"]
_NUMBERS = "0 1 2 -9 -1 -0 23 30 0.5 1,5 1.000 1e400 1e-320 1e149 -1e308 inf nan 0x1F ² ٣"
_NAMES = "FID IID #IID id SNP NA . - X chr MT case sex pgm A H B D track =1+1 ß"
_WORDS = [word.encode() for word in (*_NUMBERS.split(), *_NAMES.split(), "", "9" * 30, "9" * 5000)]


def _replace_cell(rng, data):
    if not (cells := list(_CELL.finditer(data))):
        return data
    cell = rng.choice(cells[: rng.choice([8, len(cells)])])  # Headers decide the most.
    return data[: cell.start()] + rng.choice([*_WORDS, rng.choice(cells)[0]]) + data[cell.end() :]


def _replace_column(rng, data):
    column, words = rng.randrange(7), rng.sample(_WORDS, rng.randint(1, 3))
    lines = data.split(b"\n")
    for at in range(rng.randrange(2), len(lines)):
        for cell in list(_CELL.finditer(line := lines[at]))[column : column + 1]:
            lines[at] = line[: cell.start()] + rng.choice(words) + line[cell.end() :]
    return b"\n".join(lines)


def _splice(rng, data):
    at = rng.randint(0, len(data))
    return data[:at] + rng.choice([*_MARKS, rng.randbytes(1)]) + data[at + rng.randrange(3) :]


def _replace_mark(rng, data):
    return data.replace(rng.choice(_MARKS[:6]), rng.choice(_MARKS), rng.choice([-1, 1, 20]))


def _rearrange_lines(rng, data):
    lines = data.splitlines(keepends=True)
    start, stop = sorted(rng.choice([0, 1, rng.randint(0, len(lines))]) for _ in range(2))
    before, chosen, after = lines[:start], lines[start:stop], lines[stop:]
    middle = rng.choice([[], chosen * 2, chosen[::-1], [rng.choice(_WORDS) + b"\n", *chosen]])
    return b"".join(rng.choice([chosen, before + middle + after, before + middle + after]))


def _cut(rng, data):
    return data[: rng.randint(0, len(data))]


_MUTATIONS = _replace_cell, _replace_column, _splice, _replace_mark, _rearrange_lines, _cut


def _check(population, *arrays):
    population.log_lines()
    for values in (population.trait, population.basis, *arrays):
        assert np.isfinite(np.asarray(values)).all()


def _check_cohort(cohort):
    _check(cohort, cohort.variants["cm"], cohort.variants["effect_allele_frequency"])
    assert cohort.variants["variant_id"].is_unique().all() and cohort.samples.is_unique().all()
    assert "" not in cohort.variants["variant_id"]
    fingerprints(cohort)
    _check(bl.guard_outliers(cohort))


def _cross_rows(study):
    calls = np.array(["A", "H", "B"])[study.copies[:, :5]]
    rows = [["y", "sex", "pgm", *"mnopq"], ["", "", "", 1, 1, 2, "X", "X"]]
    rows.append(["", "", "", 0, 20, 5, 0, 12.5])
    for trait, (*autosomal, first, second) in zip(study.trait, calls, strict=True):
        rows.append([trait, "f", 0, *autosomal, first.replace("B", "-"), second.replace("B", "A")])
    return rows


def sound_files(folder):
    """Files that read well, each with the function that reads it and checks the outcome."""
    study = SmallStudy.make(folder, samples=22)
    study.bim[-1][0] = "X"
    cohort, ids = study.read(), [row[1] for row in study.bim]

    def cohort_with(option=None, **options):
        return lambda path: _check_cohort(
            bl.read_plink(study.prefix, **options, **({option: path} if option else {}))
        )

    def annotations(path):
        assert np.isfinite(bl.read_annotations(path, cohort).to_numpy()).all()

    def cross(path):
        _check(bl.read_cross(path, kind="f2", step=5))

    traits = study.rows(y=study.trait, status=["case", "case", "control"] * 7 + ["NA"])
    covariates = study.rows(age=range(22), site=["north wing"] * 10 + ["east"] * 12)
    marks = [["SNP", "coding", "score"], *([name, at % 2, at / 8] for at, name in enumerate(ids))]
    genes = [["chr1", 50, 350, "ABC"], ["chr1", 300, 900, "DEF"], ["chrX", 0, 5000]]
    sheet = _cross_rows(study)
    tables = {
        "traits.tsv": (traits, "\t", cohort_with("pheno", trait=1)),
        "status.csv": (traits, ";", cohort_with("pheno", trait=2)),
        "bare.txt": ([row[1:3] for row in traits[1:]], " ", cohort_with("pheno")),
        "traits.gz": (traits, "\t", cohort_with("pheno", trait=1)),
        "covariates.csv": (covariates, ",", cohort_with("covar")),
        "keep.txt": ([row[:2] for row in study.fam[:15]], " ", cohort_with("keep")),
        "extract.txt": ([[name] for name in ids[:8]], " ", cohort_with("extract")),
        "annotations.tsv": (marks, "\t", annotations),
        "genes.bed": (genes, "\t", lambda path: make_regions(cohort, path)),
        "cross.csv": (sheet, ",", cross),
        "rotated.csv": (zip(*sheet, strict=True), ",", cross),
    }
    files = {study.path(suffix): cohort_with() for suffix in ("bed", "bim", "fam")}
    for name, (rows, separator, read) in tables.items():
        files[write_rows(folder / name, rows, separator)] = read
    (folder / "traits.gz").write_bytes(gzip.compress((folder / "traits.gz").read_bytes(), mtime=0))
    return files


def _replace(path, content):
    path.unlink()  # An earlier cohort may still map the old file.
    path.write_bytes(content)


def outcome(path, read, seed):
    """The word "read" or "refused", or else the traceback of a finding."""
    rng, sound = random.Random(f"{path.name} {seed}"), path.read_bytes()
    damaged = sound
    for mutate in rng.choices(_MUTATIONS, (5, 3, 3, 2, 3, 1), k=rng.choice([1, 1, 2, 4])):
        damaged = mutate(rng, damaged)
    _replace(path, damaged)
    try:
        with warnings.catch_warnings(action="error"):
            read(path)
    except bl.InputError:
        return "refused"
    except KeyboardInterrupt:
        raise
    except BaseException:  # A panic in polars is not an Exception.
        return f"{path.name}, seed {seed}: {damaged[:300]!r}\n{traceback.format_exc(-3)}"
    finally:
        _replace(path, sound)
    return "read"


def main(cases):
    """Print one finding for each place that fails, and return the number of such places."""
    tally, findings = Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        files = sound_files(Path(folder))
        for path, read in files.items():
            read(path)
        for path, read in files.items():
            for seed in range(cases // len(files)):
                faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
                said = outcome(path, read, seed)
                if said not in ("read", "refused"):
                    findings.setdefault(tuple(re.findall(r'File ".*', said)), said)
                    said = "failed"
                tally[said] += 1
    faulthandler.cancel_dump_traceback_later()
    print(*findings.values(), dict(tally), sep="\n")
    return len(findings)


if __name__ == "__main__":
    sys.exit(bool(main(int(sys.argv[1]))))
