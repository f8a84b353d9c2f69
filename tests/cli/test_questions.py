import json
import re

import pytest
from click.testing import CliRunner

from crvdep import Blocks, wid
from crvdep.cli import main


def crvdep(line):
    return CliRunner().invoke(main, line.split())


def test_measure_shows_both_definitions():
    table = crvdep("measure compound --phi 1").stdout.splitlines()
    assert table[1:3] == ["WID (talk)          0.322038124", "I (published)       0.540367695"]
    answer = json.loads(crvdep("measure compound --phi 2 --d 3 --sigma .25 --a 1e1 --json").stdout)
    assert (answer["phi"], answer["d"], answer["a"], answer["sigma"]) == (2, 3, 10, 0.25)
    assert answer["wid_published"] == pytest.approx(0.7200708421565, abs=1e-10)


def test_measure_gives_k_for_a_compound_model():
    """K is a quarter of the squared bound, for two groups and a = 1, whatever model was asked about."""
    answer = json.loads(crvdep("measure compound --phi 5 --json").stdout)
    assert answer["compound_k"] == pytest.approx(answer["intensity_bound"] ** 2 / 4, abs=1e-12)
    last = crvdep("measure compound --phi 1 --d 3 --a 2").stdout.splitlines()[-1]
    assert re.fullmatch(r"K\(1\) +0\.14264132\d \(for two groups with gamma marginals\)", last)
    assert "K(" not in crvdep("measure additive --z 0.5").stdout


@pytest.mark.parametrize(("sizes", "index"), [("[3]", 1), ("1,1,1", 0), ("[1,2]", wid(Blocks([1, 2])))])
def test_measure_takes_blocks(sizes, index):
    answer = json.loads(crvdep(f"measure blocks --sizes {sizes} --json").stdout)
    assert answer["wid_talk"] == pytest.approx(index, abs=1e-9)
    assert answer["d"] == sum(answer["sizes"]) == 3


@pytest.mark.parametrize(("sizes", "value"), [("2,1", 1), ("1,2", 0)])
def test_measure_says_which_groups_of_the_blocks_it_correlates(sizes, value):
    table = crvdep(f"measure blocks --sizes {sizes}").stdout
    assert re.search(rf"correlation +{value}\.0+ \(of groups 1 and 2\)\n", table)


def test_a_sampled_index_shows_only_its_digits():
    shown = crvdep("measure clayton --theta 1 --d 3").stdout.splitlines()[2].split()[-1]
    assert shown in ("0.786", "0.7857", "0.7856")


def test_calibrate_answers_for_every_family_that_can():
    answer = json.loads(
        crvdep("calibrate --target 0.5395396372278 --definition published --sigma 0.5 --json").stdout
    )
    assert answer["models"][0]["phi"] == pytest.approx(1, abs=1e-8)
    assert [model["family"] for model in answer["models"]] == ["compound", "additive", "thinned", "clayton"]
    assert "--sigma does not apply" in answer["refused"]["hierarchical"]
    assert (
        "phi = 3 " in crvdep("calibrate compound --target 0.79671990498 --definition published --d 3").stdout
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("measure compound", "takes --phi, got none"),
        ("measure compound --phi 1 --z 0.5", "takes --phi, got --phi and --z"),
        ("measure compound --phi 1 --phi 2", "given twice"),
        ("measure compound --phi 0,5", "'--phi': '0,5' is not a valid float"),
        ("measure compound --phi nan", "phi must be a number"),
        ("measure additive --z 2", "z must be a number in [0, 1]"),
        ("measure additive --z 0.5 --d 2.5", "'--d': '2.5' is not a valid integer"),
        ("measure blocks", "takes --sizes, got none"),
        ("measure blocks --sizes [2,2.5]", "'--sizes': '2.5' is not a valid integer"),
        ("measure blocks --sizes [2,3] --d 4", "the sum of the sizes, 5"),
        ("calibrate --target 0.8", "--definition"),
        ("calibrate --target 80 --definition talk", "'--target': 80.0 is not in the range"),
        ("calibrate compound --target 1 --definition talk", "out of reach"),
    ],
)
def test_a_mistake_is_a_short_message(line, message):
    result = crvdep(line)
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code != 0
    assert message in result.stderr
    assert not result.stdout
