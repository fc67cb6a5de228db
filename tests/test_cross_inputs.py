"""R/qtl's files as people bring them: the same cross, or a message that names the cause."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest
from cross_sheets import SmallCross, assert_same_cross, transposed

from bayesloci import InputError, read_cross


@pytest.fixture
def small(tmp_path):
    return SmallCross.make(tmp_path)


def at_marker(cross, name):
    return cross.probabilities[cross.loci["marker"].index_of(name)]


def additive(cross, name):
    """Each sample's expected additive coding."""
    on_x = int(cross.is_x[cross.loci["marker"].index_of(name)])
    return (at_marker(cross, name) * cross.codings[on_x, ..., 0]).sum(axis=1)


def test_a_clean_file_gives_its_calls_and_its_map(small):
    cross = small.read(step=5)
    assert cross.kind == "f2" and cross.trait.tolist() == small.phenotypes["y"]
    assert cross.loci["chromosome"].unique(maintain_order=True).to_list() == ["1", "2", "10"]
    first = cross.loci.filter(chromosome="1")
    assert first["cm"].to_list() == [0, 5, 7.5, 10, 15, 20]
    assert first["length"].to_list() == [2.5, 3.75, 2.5, 3.75, 5, 2.5]
    for (name, *_), calls in zip(small.markers, small.calls.T, strict=True):
        assert ["AHB"[state] for state in at_marker(cross, name).argmax(axis=1)] == list(calls)


@pytest.mark.parametrize(
    "codes", ["AA AB BB", "CC CB BB", "BB BA AA", "a h b", "NN NZ ZZ", "L H S"]
)
def test_genotypes_may_be_spelled_in_other_ways(small, codes):
    clean = small.read()
    small.respell(**dict(zip("AHB", codes.split(), strict=True)))
    assert_same_cross(small.read(), clean)
    assert small.read().genotype_names == tuple(codes.split())


@pytest.mark.parametrize("codes", ["0 1 2", "1 2 3", "B H D", "SS SB XX", "AA NA NN"])
def test_codes_with_no_single_reading_are_listed_and_can_be_stated(small, codes):
    clean, codes = small.read(), codes.split()
    small.respell(**dict(zip("AHB", codes, strict=True)))
    with pytest.raises(InputError, match=r"The codes are .*--genotype-codes") as error:
        small.read()
    assert codes[0] in str(error.value) and codes[2] in str(error.value)
    assert_same_cross(small.read(genotypes=codes), clean)


def test_a_slip_among_the_calls_is_pointed_at(small):
    small.calls[4, 2] = "G"
    with pytest.raises(InputError, match=r"column m2, line 8: cannot tell which genotype G is"):
        small.read()


def test_partly_informative_calls_rule_out_one_genotype(small):
    small.add_marker("alone", "3", 0, "DC" + "AHHB" * 5 + "HH")
    cross = small.read()
    expected = np.array([[1, 2, 0], [0, 2, 1]]) / 3
    np.testing.assert_allclose(at_marker(cross, "alone")[:2], expected, atol=1e-4)
    small.respell(A="CC", H="CB", B="BB", D="not BB", C="not CC")
    assert_same_cross(small.read(), cross)


@pytest.mark.parametrize("missing", ["-", "NA", "", "na"])
def test_missing_calls_and_traits(small, missing):
    small.add_marker("alone", "3", 0, [missing, *"AHB" * 7, "H", missing])
    small.phenotypes["y"][1:3] = missing, -9
    cross = small.read()
    np.testing.assert_allclose(at_marker(cross, "alone")[[0, -1]], [[0.25, 0.5, 0.25]] * 2)
    assert cross.samples_left_out == {"with a missing trait": 1} and cross.trait[1] == -9
    assert small.read(missing_code=-9).samples_left_out == {"with a missing trait": 2}


@pytest.mark.parametrize(
    ("codes", "kind", "names"),
    [
        ("AH", "bc", ("A", "H")),
        ("BH", "bc", ("B", "H")),
        (["BB", "BA"], "bc", ("BB", "BA")),
        (["BB", "AB"], "bc", ("BB", "AB")),
        ("AB", "riself", ("A", "B")),
        (["CC", "LL"], "riself", ("CC", "LL")),
    ],
)
def test_two_genotypes_tell_the_kind_of_cross(tmp_path, codes, kind, names):
    small = SmallCross.make(tmp_path, codes)
    cross = small.read()
    assert (cross.kind, cross.genotype_names) == (kind, names)
    assert [names[state] for state in at_marker(cross, "m0").argmax(axis=1)] == [*small.calls[:, 0]]
    assert any("--cross-type" in note for note in cross.notes) == (kind == "riself")


def test_the_kind_is_asked_for_where_the_codes_do_not_tell(tmp_path):
    clean, small = SmallCross.make(tmp_path, "AH").read(), SmallCross.make(tmp_path, "01")
    with pytest.raises(InputError, match="--cross-type bc, riself or risib"):
        small.read(genotypes=["0", "1"])
    assert_same_cross(small.read(genotypes=["0", "1"], kind="bc"), clean)
    assert_same_cross(SmallCross.make(tmp_path, "AB").read(kind="bc"), clean)
    lines = SmallCross.make(tmp_path, "A" * 10 + "B" * 10 + "H")
    with pytest.raises(InputError, match="does not tell the kind of cross"):
        lines.read()
    assert f"{(lines.calls == 'H').sum()} calls cannot occur" in lines.read(kind="risib").notes[0]


@pytest.mark.parametrize(("codes", "kind"), [("AHHB", "bc"), ("AHHB", "riself"), ("AH", "f2")])
def test_a_stated_kind_that_the_calls_contradict_is_refused(tmp_path, codes, kind):
    with pytest.raises(InputError, match="does not fit the kind"):
        SmallCross.make(tmp_path, codes).read(kind=kind)


def test_markers_may_be_out_of_order(small):
    clean, order = small.read(), [4, 2, 6, 0, 3, 5, 1]
    small.markers, small.calls = [small.markers[at] for at in order], small.calls[:, order]
    assert_same_cross(small.read(), clean)


def test_markers_at_one_place_pool_their_calls(small):
    clean, calls = small.read(), small.calls[:, 1].copy()
    small.calls[::2, 1], calls[1::2] = "-", "-"
    small.add_marker("twin", "1", 7.5 + 1e-10, calls)
    assert_same_cross(small.read(), clean)


def test_a_lone_marker_and_a_sample_with_no_calls_are_accepted(small):
    small.add_marker("alone", "chr3", 40, "AHHB" * 6)
    small.add_marker("male", "Y", 0, "A" * 24)
    small.calls[0] = "-"
    cross = small.read()
    assert cross.loci.filter(chromosome="3").rows() == [("3", 40, "alone", 10)]
    np.testing.assert_allclose(cross.probabilities[:, 0] - [0.25, 0.5, 0.25], 0, atol=1e-12)
    assert cross.markers_left_out == {"on Y or MT": 1} and "no calls" in cross.notes[-1]


@pytest.mark.parametrize(
    ("position", "message"),
    [
        (lambda cm: int(cm * 1e6) + 3000, "base pairs"),
        (lambda cm: 0, "no positions"),
        (lambda cm: "", "position"),
        (lambda cm: "far" if cm == 20 else cm, "column m2, line 3: 'far' is not a position"),
    ],
)
def test_positions_must_be_a_genetic_map(small, position, message):
    small.markers = [[name, chromosome, position(cm)] for name, chromosome, cm in small.markers]
    with pytest.raises(InputError, match=message):
        small.read()


def test_a_file_without_its_line_of_positions_is_refused(small):
    rows = small.rows()
    with pytest.raises(InputError, match="no positions"):
        read_cross(small.write(rows[:2] + rows[3:]))


def test_a_line_of_totals_is_not_taken_for_a_sample(small):
    small.phenotypes = {"id": range(24), **small.phenotypes}
    with pytest.raises(InputError, match="line 28: 'Total' is not a sample"):
        read_cross(small.write([*small.rows(), ["Total", 300, *[""] * 7]]))


def test_a_map_in_morgans_is_remarked_on(small):
    small.markers = [[name, chromosome, cm / 100] for name, chromosome, cm in small.markers]
    assert "Morgans" in small.read().notes[-1]


def test_every_layout_gives_the_same_cross(small):
    ids = [f"{number:03}" for number in range(24)]
    clean, (trait, *markers) = small.read(), small.columns()
    genotypes = [["id", "", "", *ids], *markers]
    phenotypes = [["y", *trait[:2:-1], 5], ["ID", *ids[::-1], "7"]]
    assert_same_cross(read_cross(small.write(small.columns())), clean)
    for turn in (transposed, list):
        pheno = small.write(turn(phenotypes), "pheno.csv")
        cross = read_cross(small.write(turn(genotypes)), pheno=pheno)
        assert_same_cross(cross, clean)
        assert cross.samples["IID"].to_list() == ids
        assert cross.samples_left_out == {"with no genotypes": 1}


@pytest.mark.parametrize(
    ("ids", "message"),
    [([f"x{at}" for at in range(24)], "no sample in common"), ([0, *range(23)], "is repeated")],
)
def test_the_second_file_must_name_each_sample_once(small, ids, message):
    pheno = small.write(transposed([["id", *ids], ["y", *small.phenotypes["y"]]]), "pheno.csv")
    small.phenotypes = {"id": range(24)}
    with pytest.raises(InputError, match=message):
        small.read(pheno=pheno)
    with pytest.raises(InputError, match="--pheno"):
        small.read()


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "title": lambda text: "Cross of May\n\n" + text,
    "padded": lambda text: text.replace(",", " , "),
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "quoted": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
}


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("saved", SAVED)
def test_a_file_may_be_saved_in_other_ways(small, saved, rotated):
    text = small.write(small.columns() if rotated else None).read_text()
    path = small.folder / "saved.csv.gz"
    path.write_bytes(gzip.compress(SAVED[saved](text).encode()))
    assert_same_cross(read_cross(path), small.read())


def test_each_covariate_and_environment_keeps_its_own_columns(small):
    age, dose = np.arange(24.0) ** 2, np.arange(24) % 5
    small.phenotypes |= {"age": age, "cage": ["p", "q", "r"] * 8, "dose": dose}
    small.phenotypes["diet"] = ["fat"] * 12 + ["lean"] * 11 + ["NA"]
    cross = small.read(covariates=["age", "cage"], environments=["dose", "diet"])
    assert cross.covariate_names == ("age", "cage=q", "cage=r") and cross.trait_name == "y"
    np.testing.assert_array_equal(cross.covariates[:3], [[0, 0, 0], [1, 1, 0], [4, 0, 1]])
    assert cross.environment_names == ("dose", "diet=lean") and cross.sample_count == 23
    raw = np.column_stack([dose[:23], np.arange(23) >= 12])
    np.testing.assert_allclose(cross.environments, (raw - raw.mean(axis=0)) / raw.std(axis=0))
    with pytest.raises(InputError, match="--pheno-name: y, age, cage, dose, diet"):
        small.read()
    with pytest.raises(InputError, match="only one of"):
        small.read(trait="y", covariates="age", environments="age")


def with_x(small, calls, **columns):
    """Six kinds of sample, four times over."""
    small.add_marker("x", "X", 0, calls * 4)
    small.phenotypes |= {name: list(values) * 4 for name, values in columns.items()}


def test_x_in_an_f2_is_coded_by_sex_and_direction(small):
    with_x(small, "AHBHAB", sex="ffffmm", pgm="001101")
    cross = small.read()
    np.testing.assert_allclose(additive(cross, "x")[:6], [-0.5, 0.5, 0.5, -0.5, -1, 1], atol=1e-3)
    assert cross.covariate_names == ("X:reverse_female", "X:male")
    assert small.read(covariates="sex").covariate_names == ("sex=m", "X:reverse_female")


@pytest.mark.parametrize("calls", ["AHAHAB", "AHAHAH"])
def test_x_in_a_backcross_has_hemizygous_males(tmp_path, calls):
    small = SmallCross.make(tmp_path, "AH")
    with_x(small, calls, Sex=["Female"] * 4 + ["Male"] * 2)
    cross = small.read()
    np.testing.assert_allclose(additive(cross, "x"), [-0.5, 0.5] * 12, atol=1e-3)
    assert (cross.kind, cross.covariate_names) == ("bc", ("X:male",))


@pytest.mark.parametrize(
    ("calls", "columns", "message"),
    [
        ("AHBHAB", {}, "calls on X do not fit"),
        ("AHAHHH", {"sex": "ffffmm"}, "calls on X do not fit"),
        ("AHAHAB", {"sex": "222211"}, "'2' is not a code for sex"),
    ],
)
def test_x_is_never_read_as_an_autosome(small, calls, columns, message):
    with_x(small, calls, **columns)
    with pytest.raises(InputError, match=message):
        small.read()


def test_a_sample_of_unknown_sex_is_left_out_if_there_is_an_x(small):
    with_x(small, "AHAHAB", sex="-fffmm")
    assert small.read().samples_left_out == {"with a missing sex or pgm, which X needs": 4}


@pytest.mark.parametrize(
    "setting",
    [
        {"step": -1},
        {"step": np.nan},
        {"error_rate": 0},
        {"kind": "f3"},
        {"map_function": "morgan"},
        {"genotypes": ["A", "A", "B"]},
    ],
)
def test_impossible_settings_are_refused(small, setting):
    with pytest.raises(InputError):
        small.read(**setting)


CELLS = [
    *["", "-", "NA", "A", "H", "B", "C", "D", "AB", "not AA", "X", "Y", "IX", "id", "sex", "pgm"],
    *["y", "0", "1", "-1", "1e308", "-1999", "1e-320", "inf", "nan", "1,5", '"', "\0", "é", ";"],
]


def damaged(rows, chance):
    rows = [list(row) for row in rows]
    for _ in range(chance.randint(1, 3)):
        rows = [row for row in rows if row] or [["y"]]
        # The first lines and columns hold the structure.
        at = chance.randrange(min(chance.choice([3, 99]), len(rows)))
        column, cell = chance.randrange(len(rows[at])), chance.choice(CELLS)
        match chance.randrange(9):
            case 0:
                del rows[at]
            case 1:
                rows.insert(at, list(rows[at]))
            case 2:
                rows = rows[: at + 1]
            case 3:
                rows = [row[:column] + row[column + 1 :] for row in rows]
            case 4:
                rows = [row[: column + 1] for row in rows]
            case 5:
                rows[at][column:] = [cell] * (len(rows[at]) - column)
            case 6:
                for row in rows[at:]:
                    row[column : column + 1] = [cell]
            case _:
                rows[at][column] = cell
    return rows or [[""]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", [transposed, list])
@pytest.mark.parametrize("two_files", [False, True])
def test_a_damaged_file_gives_a_sound_cross_or_a_message(small, layout, two_files):
    with_x(small, "AHBHAB", sex="ffffmm", pgm="001101", dose="123456")
    small.phenotypes["id"] = range(24)
    columns, chance, read = small.columns(), random.Random(1), 0
    files = {"path": columns}
    if two_files:
        files = {"path": columns[4:], "pheno": [each[:1] + each[3:] for each in columns[:5]]}
    for _ in range(150):
        chosen = chance.choice(list(files))
        paths = {
            name: small.write(damaged(layout(own), chance) if name == chosen else layout(own), name)
            for name, own in files.items()
        }
        options = chance.choice([{}, {"kind": "f2"}, {"environments": "dose"}])
        with suppress(InputError):
            cross = read_cross(**paths, trait="y", step=10, **options)
            np.testing.assert_allclose(cross.probabilities.sum(axis=2), 1)
            assert np.isfinite(cross.trait).all() and (cross.loci["length"] > 0).all()
            read += bool(cross.log_lines())
    assert 10 < read < 140


def test_sex_is_a_covariate_where_there_is_a_z(tmp_path):
    small = SmallCross.make(tmp_path)
    small.add_marker("z1", "chrZ", 0, "AH" * 12)
    with pytest.raises(InputError, match=r"markers on Z or W.*column sex"):
        small.read()
    small.phenotypes["sex"] = ["female", "male"] * 12
    np.testing.assert_array_equal(small.read(trait="y").covariates[:, 0], [0, 1] * 12)
