"""Each row of the table of claims leads to the statement and the checks that it names."""

import functools

import pytest
from bs4 import BeautifulSoup

from crvdep.rerun.chapters import chapter_paths

#: For each row, by the label of its own check: words of its statement, and of its second check if it has one.
WORDS = {
    "check-infinite-mass": ["infinite mass near zero"],
    "check-equal-groups": ["if it lies on the diagonal", "cross moments are right"],
    "check-compound-poisson": ["compound Poisson vector"],
    "check-optimal-map": ["an optimal coupling is the map", "cost of sorting by the sum"],
    "check-zero-distance": ["zero exactly when the groups are equal", "aL ≤ d_W²"],
    "check-many-groups": ["(The intensity bound)", "d_W stays under √a W*"],
    "check-bound-is-tight": ["bound is therefore tight", "rare jumps reach the top"],
    "check-figalli-gigli": ["Figalli and Gigli"],
    "check-gamma-marginals": ["The marginals are gamma", "We check this numerically, for the tail"],
    "check-compound-bound": ["The bound for compound random measures", "d_W² ≤ 4aK(φ)"],
    "check-phi-adjusts": ["adjust the dependence?", "K falls as φ grows"],
    "check-farthest": ["independent. This is due to"],
    "check-index-ends": ["characterises both ends", "the ends are 0 and 1"],
    "check-beyond-correlation": ["Neither has quite the same index"],
    "check-regulates-borrowing": ["from its own data to the pooled data"],
    "check-borrowed-species": ["three kinds of species"],
    "check-one-set": ["Corollary 4", "agrees with Laplace inversion"],
    "check-any-cut": ["does not depend on the neighbourhoods", "all three cuts end"],
    "check-best-order": ["any other order gives a larger bound", "every other order costs more"],
    "check-gamma-constant": ["Theorem 10", "γ is W*²"],
    "check-clayton-limit": ["Theorem 14", "the bound tends to 0"],
    "check-additive-bound": ["Corollary 16", "W*² ≤ γz"],
    "check-hazard-bound": ["Proposition 18", "our bound holds"],
    "check-learning-the-index": ["With data, we can ask for it", "rule agrees"],
    "check-forecast": ["The error of each forecast"],
    "check-shared-clusters": ["one partition that sums up", "sum over all partitions agrees"],
}


@functools.cache
def read(site, file):
    return BeautifulSoup((site / "book" / file).read_bytes(), "html.parser").article


def follow(site, link):
    file, anchor = link["href"].split("#")
    target = read(site, file or "claims.html").find(id=anchor)
    return target if target.text else target.parent  # a second label is an empty span


def words(node):
    return " ".join(node.text.split())


@pytest.fixture
def rows(site):
    return [row.td.select("a") for row in read(site, "claims.html").select("tbody tr")]


def test_the_table_comes_first_and_has_every_check_once(site, rows):
    page = read(site, "claims.html")
    assert page.select_one("table, .verdict").name == "table"
    assert [check["href"] for _, check, *_ in rows] == [f"#{cell['id']}" for cell in page.select(".verdict")]
    assert {check["href"] for _, check, *_ in rows} == {f"#{label}" for label in WORDS}


@pytest.mark.parametrize("label", WORDS)
def test_a_row_lands_on_its_own(site, rows, label):
    [(claim, check, *second)] = [links for links in rows if links[1]["href"] == f"#{label}"]
    stated, *checked = WORDS[label]
    assert stated in words(follow(site, claim))
    assert words(follow(site, check).summary).startswith(f"✓ {claim.text}")
    assert f"✓ {claim.text}: " in words(follow(site, check).select_one(".cell_output"))
    for link, expected in zip(second, checked, strict=True):
        assert expected in words(follow(site, link))


@pytest.mark.parametrize("name", chapter_paths())
def test_every_check_has_a_label(site, name):
    for verdict in read(site, f"{name}.html").select(".verdict"):
        assert verdict.find_parent("section").select('[id^="check-"]'), words(verdict.summary)
