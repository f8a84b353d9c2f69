"""Each folder here was written by a release, with `tests/stored.py`. All of it must keep working."""

import json
import lzma
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import stored
from registry import REGISTRY

import crvdep as cd
from crvdep.rerun.chapters import find_chapter
from crvdep.rerun.record import read_run

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def interface(release):
    return json.loads((release / "interface.json").read_text(encoding="utf-8"))


def pickles():
    for release in RELEASES:
        written, expected = pickle.loads(lzma.decompress((release / "pickles.xz").read_bytes()))
        for name in written:
            yield pytest.param(written[name], expected[name], id=f"{release.name}-{name}")


@every_release
def test_every_name_takes_the_arguments_that_it_took(release):
    for name, old in interface(release)["names"].items():
        new = stored.arguments(stored.find(name))
        if ":fit_" in name:  # to assume the compound family gave wrong results
            old = [[*argument[:2], "None"] if argument[0] == "family" else argument for argument in old]
        if old is not None and new is not None:
            positional = [argument for argument in old if argument[1] == "POSITIONAL_OR_KEYWORD"]
            assert new[: len(positional)] == positional, name
            assert all(argument in new for argument in old), name
            assert all(default or "VAR" in kind for _, kind, default in (x for x in new if x not in old)), (
                name
            )


@every_release
def test_every_command_has_the_flags_that_it_had(release):
    now = stored.flags()
    for command, flags in interface(release)["flags"].items():
        assert flags.items() <= now[command].items(), command


@pytest.mark.parametrize(("written", "expected"), list(pickles()))
def test_a_pickle_opens_whole(written, expected):
    thing = pickle.loads(written)
    found = stored.readings(thing)
    if isinstance(thing, cd.Model):  # its readings are computed anew, as accurately as its family promises
        family = next((own for own in REGISTRY if own.name == type(thing).__name__), REGISTRY[-1])
        means = slice(-thing.d, None)
        assert found[means] == pytest.approx(expected[means], rel=2 * family.posterior)
        assert found[: -thing.d] == pytest.approx(expected[: -thing.d], abs=10 * family.index)
    else:
        assert found == pytest.approx(expected, rel=1e-7, abs=1e-9)
    assert repr(thing)
    assert stored.readings(pickle.loads(pickle.dumps(thing))) == found


@pytest.mark.parametrize("name", ["PoissonPosterior", "SurvivalPosterior"])
def test_a_posterior_from_before_draws_says_what_to_do(name):
    (written,) = (x.values[0] for x in pickles() if x.id == f"55c328a-{name}")
    with pytest.raises(ValueError, match="compute it again"):
        pickle.loads(written).sample(1)


@pytest.mark.parametrize(
    "written", [x.values[0] for x in pickles() if re.match("(?!55c328a).*(Poisson|Species)", x.id)], ids=len
)
def test_a_stored_posterior_can_be_drawn_from(written):
    posterior = pickle.loads(written)
    draws = posterior.sample(2000, rng=0)
    mean = posterior.share if isinstance(posterior, cd.SpeciesPosterior) else posterior.mean
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.1 * draws.std(axis=0).max())


@pytest.mark.parametrize(
    "written", [x.values[0] for x in pickles() if x.id.startswith("152c304-Fit")], ids=len
)
def test_a_stored_fit_can_be_summarised_and_drawn_from(written):
    fit = pickle.loads(written)
    assert len(fit.summary()) == fit.model.d
    if not isinstance(fit.posterior, cd.MixturePosterior):
        assert np.isfinite(fit.posterior.sample(3, rng=0)).all()


@every_release
def test_a_record_gives_back_its_parameters(release):
    values, _, _ = read_run(find_chapter("wid"), release / "record.json")
    assert values == {"dims": 6, "definition": "published"}
