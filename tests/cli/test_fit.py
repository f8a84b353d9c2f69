"""From a file to the posterior of the index."""

import csv
import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from scipy import stats

from crvdep import Additive, fit_counts
from crvdep.cli import main

WARDS = "group,count,exposure\n$x^$,3,2\n=1+1,14,3\n007,6,4\n"
TRIAL = "time,event,group\n1,1,a\n2,1,a\n4,0,a\n3,1,b\n7,1,b\n9,0,b\n"


@pytest.fixture
def crvdep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(kind, text, *options):
        (tmp_path / "data.csv").write_text(text)
        return CliRunner().invoke(main, ["fit", kind, "data.csv", "--family", "additive", *options])

    return run


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_counts_give_the_librarys_answer_and_labels_stay_text(crvdep, tmp_path):
    answer = json.loads(
        crvdep(
            "counts", WARDS, "--a", "2", "--json", "--definition", "talk", "--index-law", "beta(2, 3)"
        ).stdout
    )
    found = fit_counts([3, 14, 6], [2, 3, 4], Additive, definition="talk", a=2, index_law=stats.beta(2, 3))
    assert (answer["a"], answer["index"]["definition"]) == (2, "talk")
    assert answer["index"]["interval"] == pytest.approx(found.index.interval())
    assert answer["errors"]["log_evidence"] == found.index.log_evidence.error
    assert [group["rate"] for group in answer["groups"]] == pytest.approx(found.posterior.mean)
    assert {"kind", "file", "family", "sigma", "d", "a_fitted", "model", "notes"} <= answer.keys()
    assert answer["check"]["passed"]
    for group, low, high in zip(answer["groups"], *found.posterior.interval(), strict=True):
        assert (group["low"], group["high"]) == pytest.approx((low, high), abs=0.3 * group["sd"])
    folder = tmp_path / "runs" / "fit-counts-1"
    assert json.loads((folder / "fit.json").read_text()) == answer
    table = rows(folder / "groups.csv")
    assert [row["group"] for row in table] == ["$x^$", "'=1+1", "007"]
    assert float(table[0]["rate"]) == answer["groups"][0]["rate"]


@pytest.mark.long
def test_survival_says_which_intervals_it_used(crvdep, tmp_path):
    result = crvdep(
        "survival",
        TRIAL,
        "--a",
        "1",
        "--edges",
        "[0, 2.5,9]",
        "--at",
        "4",
        "--reference",
        "b",
        "--out",
        "here",
    )
    assert "The chance of no event by time 4, and its difference from group b" in result.stdout
    assert json.loads((tmp_path / "here" / "fit.json").read_text())["edges"] == [0, 2.5, 9]
    curves = rows(tmp_path / "here" / "curves.csv")
    assert [(row["group"], float(row["to"])) for row in curves] == [
        ("a", 2.5),
        ("a", 9),
        ("b", 2.5),
        ("b", 9),
    ]
    assert all(float(row["low"]) < float(row["survival"]) < float(row["high"]) for row in curves)


@pytest.mark.long
def test_a_miss_is_said_first(crvdep):
    result = crvdep("counts", WARDS.replace("14", "140"), "--a", "1e6", "--family", "hierarchical")
    assert result.stdout.startswith("The model does not reproduce these data")
    assert "additive" in result.stdout
    assert "hierarchical" in result.stdout


@pytest.mark.long
def test_species_need_no_book(tmp_path):
    (tmp_path / "woods.csv").write_text("site,oak,ash,elm\nnorth,9,4,1\nsouth,8,5,0\n")
    code = "import sys; sys.modules.update(ipykernel=None, IPython=None, yaml=None, tqdm=None); "
    code += "from crvdep.cli import main; main('fit species woods.csv --family additive --out o'.split())"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "passes its check" in result.stdout, result.stderr
    groups, shares = (rows(tmp_path / "o" / name) for name in ("groups.csv", "shares.csv"))
    assert float(groups[0]["low"]) < float(groups[0]["unseen"]) < float(groups[0]["high"])
    assert float(groups[0]["unseen"]) + sum(float(x["share"]) for x in shares[:3]) == pytest.approx(
        1, abs=1e-3
    )


@pytest.mark.parametrize(
    ("kind", "text", "options", "message"),
    [
        ("counts", WARDS, "--out .", "not an empty folder"),
        ("counts", WARDS, "--out data.csv/inside", "data.csv"),
        ("counts", WARDS, "--edges 1", "applies to survival"),
        ("counts", WARDS, "--at 1", "--at applies to survival"),
        ("counts", WARDS, "--index-law beta(0,1)", "--index-law must be"),
        ("survival", TRIAL, "--reference c", "reference must be one of"),
        ("counts", WARDS, "--time exposure", "--time does not apply to counts"),
        ("counts", WARDS, "--count count --count exposure", "given twice"),
        ("counts", WARDS, "--header first", "--header takes a number"),
        ("counts", WARDS, "--index-law beta(inf,1)", "law must be"),
        ("survival", TRIAL, "--at nan", "at must be"),
        ("counts", WARDS, "--a 0", "a must be"),
        ("counts", WARDS.replace("14", "1.4"), "", "row 3"),
        ("counts", "group,count,exposure\na,1,1\n", "", "at least 2 groups"),
        ("counts", "group,count,exposure\na,0,1\nb,0,1\n", "", "no events"),
        ("survival", TRIAL, "--edges 0,5", "'0,5' is not a valid float"),
        ("survival", TRIAL, "--edges [0,5]", "within edges"),
    ],
)
def test_a_refusal_is_a_message_and_leaves_no_result(crvdep, tmp_path, kind, text, options, message):
    result = crvdep(kind, text, *options.split())
    assert isinstance(result.exception, SystemExit)
    assert message in result.stderr
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["data.csv"]


def test_the_command_says_how_it_read_the_file(crvdep):
    text = "Falls\n\nward,year,falls,beds,note\na,1,3,2,x\nb,1,5,3,y\na,2,9,2,z\n"
    result = crvdep("counts", text, "--count", "falls", "--exposure", "beds", "--where", "year=1", "--a", "1")
    assert result.stderr.splitlines()[:6] == [
        "Kept 2 of 3 rows, below the names in row 3.",
        "  count:       'falls'",
        "  exposure:    'beds'",
        "  group:       'ward'",
        "  passed over: 'year', 'note'",
        "The groups are 'a', 'b'.",
    ]


@pytest.mark.long
def test_names_that_no_font_has_are_numbered(crvdep, tmp_path, recwarn):
    result = crvdep("survival", TRIAL.replace(",b", ",\U0010fffd"), "--a", "1", "--out", "here")
    assert result.stdout.count("No installed font") == 1
    assert [row["number"] for row in rows(tmp_path / "here" / "groups.csv")] == ["1", "2"]
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


@pytest.mark.long
def test_a_mixture_names_the_rows_that_it_left_out(crvdep, tmp_path, monkeypatch):
    monkeypatch.setattr("crvdep.posterior.mixture.run._QUICK", 0)
    text = "lake;depth\n=a;-1,1\n=a;-1,4\n=a;NA\n=a;5,2\nb;5,5\nb;4,9\n"
    result = crvdep("mixture", text, "--value", "depth", "--group", "lake", "--a", "0.5", "--json")
    answer = json.loads(result.stdout)
    assert answer["log"] == [False]
    assert answer["notes"] == ["1 of 6 rows lack a value and are left out: row 4"]
    assert answer["log_evidence"] is None
    assert answer["r_hat"] <= 1.05
    (folder,) = (tmp_path / "runs").iterdir()
    observations = rows(folder / "observations.csv")
    assert [row["row"] for row in observations] == ["2", "3", "5", "6", "7"]
    clusters = [row["cluster"] for row in observations]
    assert clusters[0] == clusters[1] != clusters[3] == clusters[4]
    assert {row["group"] for row in rows(folder / "densities.csv")} == {"'=a", "b"}


def test_more_sets_the_effort_of_the_forecast(crvdep, tmp_path):
    text = "site,oak,ash\nnorth,9,1\nsouth,8,0\n"
    answer = json.loads(crvdep("species", text, "--sigma", "0", "--a", "1", "--more", "0", "--json").stdout)
    assert [group["richness"] for group in answer["groups"]] == [2, 1]
    assert answer["total_richness"]["interval"] == [2, 2]
    (pair,) = rows(next((tmp_path / "runs").iterdir()) / "pairs.csv")
    assert float(pair["shared"]) == 1
    assert "applies to species" in crvdep("counts", WARDS, "--more", "3").output
    answer = json.loads(
        crvdep("species", text, "--sigma", "0", "--a", "1", "--more", "[0, 7]", "--json").stdout
    )
    assert [group["more"] for group in answer["groups"]] == [0, 7]


@pytest.mark.long
def test_the_flag_that_leaves_out_a_heap_does_so(crvdep):
    text = "value,group\n" + "-999,a\n" * 6 + "".join(f"{k**1.5:.2f},{'ab'[k % 2]}\n" for k in range(1, 13))
    assert "--where 'value!=-999'" in crvdep("mixture", text).stderr
    result = crvdep("mixture", text, "--where", "value!=-999", "--a", "0.3", "--no-log")
    assert result.stdout.startswith("12 observations")
    assert "logarithm" not in result.stdout
