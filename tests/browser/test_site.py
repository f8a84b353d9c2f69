"""The built site, as a reader with a phone meets it."""

import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import urldefrag

import nbformat
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from crvdep.rerun.chapters import chapter_paths, find_chapter
from crvdep.rerun.parameters import convert

ROOT = Path(__file__).parents[2]
PAGES = sorted(path.stem for path in (ROOT / "book").iterdir() if path.suffix in (".ipynb", ".md"))
PROBES = Path(__file__).with_name("probes.js").read_text(encoding="utf-8")


def faults(page, probe, argument=None):
    return page.evaluate(f"(argument) => (\n{PROBES}\n).{probe}(argument)", argument)


def settle(page):
    """Wait for the formulas, and for the frames in which the page's scripts answer a change of layout."""
    page.evaluate("""async () => {
        await window.MathJax?.startup?.promise;
        await document.fonts.ready;
        for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame); }""")


def in_the_dark(page, url):
    """Open a page, unless it is open, on a device that asks for dark mode."""
    page.emulate_media(color_scheme="dark")
    if page.url != url:
        page.goto(url)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    settle(page)
    return page


def assert_maths_is_typeset(page):
    page.evaluate("window.MathJax?.startup?.promise")
    assert page.locator(".math:not(:has(mjx-container))").count() == 0
    # An undefined macro is not an error to MathJax: it is set in red.
    assert page.locator('mjx-merror, mjx-container [style*="red"], mjx-container [fill="red"]').count() == 0
    prose = """() => { const copy = document.body.cloneNode(true);
        copy.querySelectorAll("pre, code, script, style").forEach((node) => node.remove());
        return copy.textContent; }"""
    assert "$" not in page.evaluate(prose)


@pytest.mark.parametrize("name", PAGES)
def test_a_page(tab, address, site, name):
    tab.goto(f"{address}book/{name}.html")
    assert_maths_is_typeset(tab)
    tab.evaluate("document.querySelectorAll('article details').forEach((d) => d.open = true)")
    tab.evaluate("document.querySelectorAll('.toggle-button').forEach((button) => button.click())")
    settle(tab)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth && image.alt)")
    assert faults(tab, "cutOff") == []
    assert faults(tab, "flickering") == []
    assert faults(tab, "cutOffChecks") == []
    assert faults(tab, "brokenWords") == []
    assert faults(tab, "coveredFormulas") == []
    assert faults(tab, "smallLabels", 9) == []
    for link in set(tab.evaluate("[...document.links].map((a) => a.href)")):
        if link.startswith(address):
            url, fragment = urldefrag(link)
            content = (site / url.removeprefix(address)).read_bytes()
            assert not fragment or f'id="{fragment}"'.encode() in content, link
    if (source := ROOT / "book" / f"{name}.ipynb").exists():
        download = tab.locator("a.btn-download-source-button").first.evaluate("(a) => a.href")
        assert nbformat.read(site / download.removeprefix(address), 4) == nbformat.read(source, 4)


@pytest.mark.parametrize("name", chapter_paths())
def test_a_chapter_shows_the_command_that_remakes_it(site, name):
    html = BeautifulSoup((site / "book" / f"{name}.html").read_bytes(), "html.parser")
    words = shlex.split(html.select_one(".rerun + div pre").text.replace("\\\n", ""))
    assert words[:3] == ["crvdep", "run", name]
    assert set(words[3::3]) == {"-p"}
    found = find_chapter(name)
    typed = convert(found, dict(zip(words[4::3], words[5::3], strict=True)))
    assert typed == {key: value for key, value in found.defaults.items() if value != ""}


def test_the_site_is_small(site):
    # Each notebook has a copy as a script, which only the download button loads, and only from a folder.
    files = [path for path in site.rglob("*") if path.is_file() and not path.name.endswith(".ipynb.js")]
    assert 1e6 < sum(path.stat().st_size for path in files) < 15e6


def test_the_drawers_close_on_a_choice(tab, address):
    tab.goto(f"{address}book/rerunning.html")
    drawer = tab.locator("dialog[open]")
    # These two choices load no new page.
    for toggle, link in [("secondary", "a.nav-link"), ("primary", "a.current")]:
        tab.locator(f"button.{toggle}-toggle:visible").click()
        drawer.locator(link).first.click()
        expect(drawer).to_have_count(0)
    tab.locator("button.primary-toggle:visible").click()
    drawer.get_by_role("link", name="Notation").click()
    expect(tab).to_have_url(f"{address}book/notation.html")
    expect(drawer).to_have_count(0)


def test_a_linked_entry_is_legible_in_the_dark(tab, address):
    in_the_dark(tab, f"{address}book/api.html#crvdep.calibrate")
    assert faults(tab, "faintText", "dt:target") == []
    assert faults(tab, "faintText", "article table a") == []


@pytest.fixture
def chapter(tab, address):
    return in_the_dark(tab, f"{address}book/wid.html?unopened")  # not the visit that opened every fold


def test_a_verdict_is_read_before_its_code(chapter):
    verdict = chapter.locator(".verdict").first
    expect(verdict.locator("pre").first).to_be_hidden()
    assert verdict.inner_text().strip().startswith("✓")
    assert verdict.locator("summary").get_attribute("aria-label") is None
    assert faults(chapter, "faintText", ".verdict summary") == []


def test_an_exercise_is_announced_once(chapter):
    titles = chapter.locator("article :is(h2, .admonition-title)").filter(has_text="Exercise")
    expect(titles).to_have_count(1)
    expect(chapter.locator(".solution > .admonition-title")).to_have_text("Solution")
    assert faults(chapter, "faintText", ".exercise p") == []


@pytest.mark.parametrize("name", ["wid.ipynb", "notation.md"])
def test_the_source_is_saved(page, address, browser, downloads, name):
    source = (ROOT / "book" / name).read_bytes()
    page.goto(f"{address}book/{Path(name).stem}.html")
    page.get_by_label("Download this page").click()
    button = page.locator("a.btn-download-source-button")
    if browser.browser_type.name == "chromium":
        with page.expect_download() as saving:
            button.click()
        assert saving.value.suggested_filename == name
        assert saving.value.path().read_bytes() == source
    else:  # from a folder, Firefox saves the file and does not tell Playwright
        saved = downloads / name
        saved.unlink(missing_ok=True)
        button.click()
        for _ in range(300):
            if saved.exists() and saved.stat().st_size:
                break
            page.wait_for_timeout(100)
        assert saved.read_bytes() == source


def assert_landed(page, anchor):
    """The target is drawn, just under the header."""
    settle(page)
    target = page.locator(f'[id="{anchor}"]')
    expect(target).to_be_in_viewport(ratio=0.3)
    assert 48 <= target.bounding_box()["y"] < 150


@pytest.mark.parametrize(
    "link",
    ["api.html#crvdep.fit_species", "claims.html#check-optimal-map"],
)
def test_a_link_lands_on_its_target(page, address, link):
    page.goto(f"{address}book/{link}")
    assert_landed(page, urldefrag(link).fragment)
    expect(page.locator(":target details:not([open])")).to_have_count(0)


def test_a_link_opens_the_fold_that_it_leads_into(page, address):
    page.goto(f"{address}book/wid.html#equation-eq-expanded")
    assert_landed(page, "equation-eq-expanded")
    expect(page.locator("#solution-wid.toggle-hidden")).to_have_count(1)
    page.evaluate("location.hash = 'solution-wid'")
    expect(
        page.locator(".toggle-hidden:has(#equation-eq-expanded), #solution-wid.toggle-hidden")
    ).to_have_count(0)


def test_a_link_opens_its_fold_every_time(page, address):
    page.goto(f"{address}book/claims.html")
    verdict = page.locator("#check-optimal-map details")
    for _ in range(2):
        page.locator('article a[href="#check-optimal-map"]').click()
        expect(verdict).to_have_attribute("open", "")
        verdict.locator("summary").click()
        expect(verdict).not_to_have_attribute("open", "")


def test_the_copy_button_takes_the_code_alone(page, address):
    page.goto(f"{address}book/api.html")
    page.evaluate("() => { document.execCommand = () => (window.copied = document.activeElement.value); }")
    example = page.locator('dl:has(> [id="crvdep.wid"]) .highlight').first
    example.locator(".copybtn").dispatch_event("click")
    copied = page.evaluate("window.copied")
    assert "wid(" in copied
    exec(copied, {})


def test_as_for_another_function_is_a_link(site):
    api = BeautifulSoup((site / "book/api.html").read_bytes(), "html.parser")
    assert api.find(id="crvdep.fit_counts").parent.select_one('.field-list a[href="#crvdep.fit_species"]')


def test_a_search_result_opens_at_the_match(page, address):
    page.goto(f"{address}book/api.html?highlight=freireich")
    settle(page)
    expect(page.locator("article .highlighted").first).to_be_in_viewport()


def test_a_statement_has_a_link_to_itself(chapter):
    for label in ("def-index", "thm-index", "ex-wid"):
        expect(chapter.locator(f'#{label} > .admonition-title > a[href="#{label}"]')).to_be_visible()


@pytest.mark.parametrize("name", ["your_prior", "claims"])
def test_a_table_of_phrases_fits_a_phone(tab, address, name):
    tab.goto(f"{address}book/{name}.html")
    settle(tab)
    table = tab.locator(".cell_output .pst-scrollable-table-container").first
    assert table.evaluate("(box) => box.scrollWidth <= box.clientWidth")
    assert table.locator("td").first.bounding_box()["width"] > 300


def test_it_prints_light_and_with_its_proofs(chapter):
    def brightness():
        return chapter.evaluate("+getComputedStyle(document.body).backgroundColor.match(/[0-9]+/)")

    assert brightness() < 50
    chapter.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert brightness() == 255
    assert faults(chapter, "faintText", ".theorem p") == []
    expect(chapter.locator(".toggle-hidden")).to_have_count(0)
    chapter.evaluate("dispatchEvent(new Event('afterprint'))")
    assert brightness() < 50


def results(page):
    """The list of results, once each has its passage."""
    expect(page.locator(".search-summary")).to_contain_text("found", timeout=30_000)
    found = page.locator("#search-results li")
    expect(found.filter(has_not=page.locator("p.context, span"))).to_have_count(0, timeout=30_000)
    settle(page)
    return found


def test_search_finds_a_name_without_its_accent(tab, address):
    tab.goto(f"{address}book/references.html")
    tab.locator("button.search-button:visible").click()
    tab.locator("input[type=search]:visible").fill("Prunster")
    tab.keyboard.press("Enter")
    tab.wait_for_url("**/search.html?q=Prunster")
    references = results(tab).filter(has=tab.get_by_role("link", name="References"))
    expect(references.locator(".highlighted").first).to_have_text("Prünster")
    icon, query = (
        tab.locator(f".bd-search-container form > {part}").bounding_box() for part in ("i", "input")
    )
    assert icon["x"] + icon["width"] <= query["x"] + 1


@pytest.mark.parametrize(
    ("query", "chapter"),
    [
        ("Levy", "crvs"),
        ("Lévy copula", "gallery"),
        ("random measure", "crvs"),
        ("compound", "compound"),
        ("WID", "wid"),
    ],
)
def test_search_puts_the_defining_chapter_first_and_shows_no_tex(tab, address, query, chapter):
    tab.goto(f"{address}search.html?q={query}")
    found = results(tab)
    assert urldefrag(found.locator("a").first.get_attribute("href")).url == f"book/{chapter}.html"
    assert found.locator("mjx-container").count() > 0
    assert not set("\\$") & set("".join(found.all_inner_texts()))


@pytest.mark.parametrize("initials", ["HDP", "CoRM", "NRMI", "NGG"])
def test_search_finds_a_prior_by_its_initials(tab, address, initials):
    tab.goto(f"{address}search.html?q={initials}")
    assert results(tab).locator("a").first.get_attribute("href").startswith("book/your_prior.html")


@pytest.mark.parametrize("query", ["constructor", "__proto__", "constructor measure"])
def test_search_ends_on_a_word_that_every_object_has(tab, address, query):
    tab.goto(f"{address}search.html?q={query}")
    expect(tab.locator(".search-summary")).to_contain_text(re.compile("found|did not match"))


@pytest.mark.parametrize(
    ("typed", "anchor"),
    [
        ("Theorem {}", "thm-index"),
        ("{}", "def-index"),
        ("fig. {}", "fig-wid"),
        ("eq ({})", "equation-eq-expanded"),
    ],
)
def test_search_finds_a_number(tab, address, site, typed, anchor):
    html = BeautifulSoup((site / "book/wid.html").read_bytes(), "html.parser")
    place = html.select_one(f'[id^="{anchor}"]')
    number = re.search(r"\d+\.\d+", place.select_one(".caption-number, .eqno").text)[0]
    tab.goto(f"{address}search.html?q={typed.format(number)}")
    found = results(tab)
    own = found.filter(has=tab.locator(f'a[href="book/wid.html#{place["id"]}"]'))
    expect(own.locator(".context")).not_to_be_empty()
    assert (found.count() == 1) == (typed != "{}")


@pytest.mark.parametrize(("query", "word"), [("Levy", "Lévy"), ("copulas", "copula")])
def test_the_chosen_page_marks_the_word_as_it_is_written(tab, address, browser, query, word):
    if browser.browser_type.name == "firefox" and address.startswith("file:"):
        pytest.skip("in a folder, Firefox gives each page its own storage")
    tab.goto(f"{address}search.html?q={query}")
    results(tab).locator("a").first.click()
    tab.wait_for_url("**/book/**")
    expect(tab.locator("article .highlighted").get_by_text(word, exact=True).first).to_be_attached()


def test_marks_leave_the_explorer_alone(tab, address):
    tab.goto(f"{address}book/explorer.html?highlight=group+index+bound")
    expect(tab.locator("article p .highlighted").first).to_be_attached()
    expect(tab.locator(".moving label").filter(has_text="group")).not_to_have_count(0)
    expect(tab.locator(".moving :is(.highlighted, tspan)")).to_have_count(0)


def test_the_page_of_a_run(page, tmp_path):
    subprocess.run([sys.executable, "-m", "crvdep", "run", "wid", "--out", tmp_path], check=True)
    page.goto((tmp_path / "wid.html").as_uri())
    assert_maths_is_typeset(page)
    assert page.locator("mjx-container").count() > 50
    expect(page.locator("header")).to_contain_text(re.compile(r"compound_phi_one_published = 0\.\d+"))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
