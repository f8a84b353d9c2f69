"""Small tables of the kinds that people fit. `expected.json` says what each must give."""

import json
import re
import shlex
from pathlib import Path

import pytest
from digests import DIGESTS

from crvdep import datasets
from crvdep.cli import columns
from crvdep.cli.fit import fit

FOLDER = Path(__file__).with_name("files")
CASES = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
each_file = pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])


def digest(case, **options):
    kind = case["file"].split("_")[0]
    return DIGESTS[kind](getattr(datasets, f"read_{kind}")(FOLDER / case["file"], **options))


@each_file
def test_a_file_is_read_right_or_not_at_all(case):
    if case["options"]:
        assert digest(case, **case["options"]) == pytest.approx(case["truth"])
    try:
        found = digest(case)
    except ValueError:
        assert case["alone"] != "read"
    else:
        assert case["alone"] != "refuse"
        assert found == pytest.approx(case["truth"])


def readings(case, flags=(), depth=5):
    """All that a user can reach by pasting the flags which the messages offer."""
    kind = case["file"].split("_")[0].replace("measurements", "mixture")
    options = fit.make_context("fit", [kind, str(FOLDER / case["file"]), *flags]).params
    try:
        yield digest(case, **columns.description(kind, options))
    except ValueError as error:
        for line in re.findall(r"^  (--.*)", str(error), re.MULTILINE) if depth else []:
            offered = shlex.split(line, comments=True)
            if offered[0] not in flags or offered[0] in ("--where", "--ignore"):
                yield from readings(case, (*flags, *offered), depth - 1)


@pytest.mark.parametrize("case", [case for case in CASES if case["truth"]], ids=lambda case: case["file"])
def test_the_flags_in_the_messages_lead_to_the_right_reading(case):
    assert any(found == pytest.approx(case["truth"]) for found in readings(case))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("species_twin_names.csv", "may have two names"),
        ("survival_late_entry.csv", "late entry"),
        ("survival_start_stop.csv", "start and stop times"),
        ("survival_two_endpoints.csv", "several rows"),
        ("survival_status_012.csv", "codes are '0', '1', '2'"),
    ],
)
def test_a_refusal_names_the_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        digest({"file": name})
