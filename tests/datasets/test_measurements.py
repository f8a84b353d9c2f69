import pytest

from crvdep.datasets import read_measurements


@pytest.fixture
def read(tmp_path):
    def run(text, **keywords):
        (tmp_path / "data.csv").write_text(text)
        return read_measurements(tmp_path / "data.csv", **keywords)

    return run


def test_rows_with_no_value_are_named(read):
    with pytest.warns(UserWarning, match="2 of 4 rows lack a value and are left out: row 3, 4"):
        y, group = read("group,u,v\na,-1.5,2\na,NA,3\nb,4,\nb,1e3,0\n", value=["u", "v"])
    assert y.to_numpy().tolist() == [[-1.5, 2], [1000, 0]]
    assert (y.index.tolist(), group.tolist()) == ([2, 5], ["a", "b"])


def test_full_width_signs_are_read_with_their_digits(read):
    assert read("group,value\na,－１．５\nb,＋２\n").y["value"].tolist() == [-1.5, 2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lake,depth\na,1\na,2\nb,3\n", "--value depth"),
        ("lake,value\na,1\na,2\nb,3\n", "--group lake"),
        ("group,value\na,1\nb,<0.5\n", "row 3.*not a number"),
        ("group;value\na;-1.125\nb;-2.250\n", "mark for thousands"),
        ("group,value\na,1\na,2\nb,3\nMean,2\n", "total or a mean"),
        ("group,value\na,NA\nb,NA\n", "no row has a value"),
    ],
)
def test_a_doubtful_file_gets_a_question(read, text, words):
    with pytest.raises(ValueError, match=words):
        read(text)
