"""What a user types is what the chapter gets, or there is a message before any kernel starts."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from crvdep.cli import main
from crvdep.rerun.chapters import Chapter, chapter_paths, find_chapter
from crvdep.rerun.parameters import CHOICES, INTEGERS, REALS, complete, convert, read_combinations
from crvdep.rerun.record import read_run

COMPOUND = find_chapter("compound")


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("phi", "1e-3", 0.001),
        ("phi", " 2 ", 2),
        ("phi", "010", 10),
        ("phi", ".5", 0.5),
        ("phis", "3", 3),
        ("phis", "[1e-1,2]", [0.1, 2]),
        ("phis", "[0.5, 2]", [0.5, 2]),
        ("phis", "[1,2]", [1, 2]),
        ("phis", "[0.5,10, 2]", [0.5, 10, 2]),
    ],
)
def test_typed_values(name, text, value):
    assert complete(COMPOUND, convert(COMPOUND, {name: text}))[name] == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "values.yml"
    path.write_bytes("# φ\r\nphi: 1E-3\r\na: '2'\r\nphis:\r\n  - 1\r\n  - 5e0 \r\n\r\n".encode(encoding))
    assert read_run(COMPOUND, path)[0] == {"phi": 0.001, "a": 2, "phis": [1, 5]}


def test_a_grid_is_every_combination(tmp_path):
    (tmp_path / "grid.yml").write_text("phi: [1, 2]\na: 3\nphis: [[4, 5]]\n")
    assert read_combinations(COMPOUND, tmp_path / "grid.yml") == [
        {"phi": p, "a": 3, "phis": [4, 5]} for p in (1, 2)
    ]


def test_every_parameter_of_the_book_has_a_range():
    defaults = [pair for chapter in chapter_paths() for pair in find_chapter(chapter).defaults.items()]
    of_the_data = {"file", "value", "group"}  # a path and the names of columns
    assert {name for name, _ in defaults} - of_the_data <= {*REALS, *INTEGERS, *CHOICES}


def test_a_chapters_own_limit_is_allowed_and_binds_no_other():
    assert complete(find_chapter("gallery"), {"dims": [2, 20]})["dims"] == [2, 20]
    assert complete(find_chapter("wid"), {"dims": 30})["dims"] == 30


def test_the_manual_says_what_each_chapters_file_holds():
    manual = (chapter_paths()["wid"].parent / "rerunning.md").read_text("utf-8")
    with_a_file = [name for name in chapter_paths() if "file" in find_chapter(name).defaults]
    assert with_a_file
    assert not [name for name in with_a_file if f"\n| `{name}` |" not in manual]


def test_a_data_file_is_looked_for_where_the_chapter_runs(tmp_path):
    (tmp_path / "trial.csv").touch()
    for file in ("trial.csv", ""):
        assert complete(find_chapter("borrowing"), {"file": file}, tmp_path)["file"] == file


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, None) for word in ("None", "null", "~")],
        *[(text, text) for text in ("2024_trial.csv", "2024_01", "1.2.3", "3d", "no", "{name}")],
        ("1e-3", 0.001),
        ("-7", -7),
        ("False", False),
        ("'None'", "None"),
        ('"007"', "007"),
        ("[null, 2, '3', a]", [None, 2, "3", "a"]),
        ("{k: 1e-3}", {"k": 0.001}),
    ],
)
def test_a_default_of_none_takes_a_value_by_its_look(tmp_path, text, value):
    own = Chapter(Path("own.ipynb"), "Own", {"seed": None, "other": None}, {})
    assert repr(complete(own, convert(own, {"seed": text}))["seed"]) == repr(value)
    if text != "{name}":  # a mapping, to YAML
        (tmp_path / "values.yml").write_text(f"seed: {text}\nother:")
        assert repr(read_run(own, tmp_path / "values.yml")[0]) == repr({"seed": value, "other": None})


@pytest.mark.parametrize("text", ["0,5", "nan", "1e999", "-Infinity", ".inf", ".NaN"])
def test_a_default_of_none_does_not_make_text_of_a_bad_number(text):
    with pytest.raises(ValueError, match=r"comma|finite"):
        convert(Chapter(Path("own.ipynb"), "Own", {"x": None}, {}), {"x": text})


def test_a_list_that_holds_itself_is_refused():
    with pytest.raises(ValueError, match="holds itself"):
        convert(Chapter(Path("own.ipynb"), "Own", {"x": None}, {}), {"x": "[&a [*a]]"})


def test_a_no_break_space_may_stand_in_text_and_in_comments(tmp_path):
    (tmp_path / "values.yml").write_text("a: 5\xa0km # so\xa0: far\nb: 'x\xa0: y'", encoding="utf-8")
    own = Chapter(Path("own.ipynb"), "Own", {"a": "", "b": ""}, {})
    assert read_run(own, tmp_path / "values.yml")[0] == {"a": "5\xa0km", "b": "x\xa0: y"}


@pytest.mark.parametrize(
    ("arguments", "file", "message"),
    [
        ("run compund", "", "Did you mean 'compound'?"),
        ("run compound -p Phi 2", "", "Did you mean 'phi'?"),
        ("run compound -p phi 0,5", "", "Write decimals with a point"),
        ("run compound -p phi nan", "", "phi must be a finite number"),
        ("run compound -p phi -1", "", "phi must be a number in [1e-06, 1e+08], got -1"),
        ("run compound -p phi [1,2]", "", "phi takes one value"),
        ("run compound -p phis []", "", "at least one value"),
        ("run compound -p phi 1 -p phi 2", "", "given twice"),
        ("run wid -p dims 2.5", "", "dims must be an integer"),
        ("run wid -p definition paper", "", "'talk', 'published'"),
        ("run gallery -p dims 30", "", "dims can be at most 20 in gallery, got 30"),
        ("run transformations -p a 1001", "", "at most 1000"),
        ("run explorer -p dims [2,21]", "", "at most 20"),
        ("run choosing -p d 21", "", "at most 20"),
        ("run own_model -p d 21", "", "at most 20"),
        ("sweep gallery file", "dims: [30, 40]", "no point of the grid can run"),
        ("run species -p file absent.csv", "", "there is no file 'absent.csv' in "),
        ("run learning -p file file --cwd ..", "", "there is no file 'file' in "),
        ("run compound -f file", "phi:\xa01\n\na: 2".encode(), "line 1: a no-break space"),
        ("run compound -f file", "phis:\n\xa0 - 1\n".encode("utf-16"), "line 2: a no-break space"),
        ("run compound -f file", "a: 2\nphi\u202f: 1".encode(), "line 2: a no-break space"),
        ("run compound --out file", "", "File exists"),
        ("run compound --out .", "", "not an empty folder"),
        ("run file", "{}", "not a notebook"),
        ("run compound -f file", "phi: 1\nphi: 2", "line 2: phi is given twice"),
        ("run compound -f file", "phi:1", "space after the colon"),
        ("run compound -f file", "# phi: 1", "must hold lines"),
        ("run compound -f file", "phi:", "phi must be a finite number"),
        ("run compound -f file", "phi: [1", "not valid YAML"),
        ("run compound -f file", "phi: 1 # é", "save it as UTF-8"),
        ("run compound -f file", '{"record_version": 3}', "later crvdep"),
        ("run compound -f file", '{"record_version": 1, "chapter": "wid"}', "a run of wid"),
        ("run compound -f file", '{"record_version": 1', "damaged record"),
        ("run wid -f file", '{"record_version": 1, "chapter": "wid", "parameters": "abc"}', "damaged record"),
        ("sweep compound file", "phi: [0,5, 1,5]", "one number or two"),
        ("run compound -f file", "# 1,5\nphis: [0,5,\n  2]", "line 2: a comma between digits"),
        ("run compound -f file", "phis: {k: 1}", "phis must be a list"),
        ("sweep compound file", "phi: []", "makes 0 points"),
        ("sweep compound file", f"phi: {[1] * 40}\na: {[1] * 40}", "makes 1600 points"),
        ("sweep compound file", "fi: [1]", "no parameter 'fi'"),
    ],
)
def test_a_mistake_is_a_short_message_and_nothing_runs(tmp_path, monkeypatch, arguments, file, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("papermill.execute_notebook", lambda *_, **__: pytest.fail("a kernel was started"))
    (tmp_path / "file").write_bytes(file if isinstance(file, bytes) else file.encode("cp1252"))
    result = CliRunner().invoke(main, arguments.split())
    assert (result.exit_code, type(result.exception), result.stdout) == (1, SystemExit, "")
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_shows_an_example(command):
    assert "Example" in CliRunner().invoke(main, [*command.split(), "--help"]).stdout
