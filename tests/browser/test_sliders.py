"""The figures that move, and the explorer, on the built site."""

import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from crvdep import Additive, Compound, calibrate, compound_k, crv_distance, wid
from crvdep.explorer import Axis, Frame, Mark, Panel
from crvdep.explorer.slider import slider_html
from crvdep.families import FAMILIES
from crvdep.measures.summary import summary

FIGURES = {
    "crvs": "fig-crvs-supports",
    "wasserstein": "fig-wasserstein-couplings",
    "tightness": "fig-tightness-against-phi",
    "species": "fig-species-shares",
}
# The height of each label on the screen, and whether all of it is there.
LABELS = """(root) => [...root.querySelectorAll("text")].filter((text) => text.textContent).map((text) => {
    const box = text.getBoundingClientRect(), { a, b } = text.getScreenCTM();
    return [parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b),
        box.left >= 0 && box.right <= innerWidth]; })"""
# The ground behind the figure, then the colour of its labels and of each mark.
COLOURS = """(root) => { let ground = root;
    while (getComputedStyle(ground).backgroundColor.endsWith(", 0)")) ground = ground.parentElement;
    const pens = [...root.querySelectorAll("text, .mark path")].map((node) => getComputedStyle(node));
    return [getComputedStyle(ground).backgroundColor,
        ...new Set(pens.map(({ fill, stroke }) => fill === "none" ? stroke : fill))]; }"""
# The explorer's measures after each of many numbers is entered in a box.
MEASURES_AT = """(box, numbers) => numbers.map((number) => {
    box.value = number;
    for (const type of ["input", "change"]) box.dispatchEvent(new Event(type));
    return [...document.querySelectorAll("#explorer .measures dd")].map((node) => node.textContent); })"""


def luminance(colour):
    """As WCAG defines it."""
    rgb = np.array(re.findall(r"[\d.]+", colour)[:3], dtype=float) / 255
    return np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


def assert_legible(page, moving):
    sizes, whole = zip(*moving.evaluate(LABELS), strict=True)
    assert min(sizes) >= 12
    assert all(whole)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    for theme in ("dark", "light"):
        page.evaluate("(theme) => document.documentElement.dataset.theme = theme", theme)
        ground, *pens = (luminance(colour) + 0.05 for colour in moving.evaluate(COLOURS))
        assert (ground < 0.2) == (theme == "dark")
        assert min(max(pen / ground, ground / pen) for pen in pens) >= 3


def assert_right(text, truth, error=0):
    """A number or a range, to within one unit of the last digit shown."""
    low, _, high = text.partition("–")
    unit = 10.0 ** -len((high or low).partition(".")[2])
    assert float(low) - unit - error <= truth <= float(high or low) + unit + error


def leave_and_return(page, address):
    page.goto(f"{address}book/notation.html")
    page.go_back()


@pytest.mark.parametrize(("chapter", "name"), FIGURES.items())
def test_a_slider(page, address, chapter, name):
    """The `page` is a phone's, and fails on a request to any other host."""
    page.goto(f"{address}book/{chapter}.html")
    figure = page.locator(f"#{name}")
    moving, image, slider = figure.locator(".moving"), figure.locator("img"), figure.get_by_role("slider")
    expect(image).to_be_hidden()
    expect(figure.locator("figcaption")).to_be_visible()
    expect(moving).to_contain_text("Move the slider")
    assert (
        len(moving.locator("script, style").evaluate_all("(all) => all.map((x) => x.outerHTML).join()"))
        < 150e3
    )
    assert_legible(page, moving)

    page.wait_for_load_state("networkidle")
    page.context.set_offline(True)
    slider.press("Home")
    pictures, settings = set(), set()
    for _ in range(stops := int(slider.get_attribute("max")) + 1):
        pictures.add(moving.locator(".panels").inner_html())
        settings.add(slider.get_attribute("aria-valuetext"))
        page.keyboard.press("ArrowRight")
    assert len(pictures) == len(settings) == stops >= 5
    assert not any("NaN" in picture for picture in pictures)


def test_in_print_a_figure_is_its_image(emulating, page, address):
    page.emulate_media(media="print")
    for chapter, name in FIGURES.items():
        page.goto(f"{address}book/{chapter}.html")
        expect(page.locator(f"#{name} img")).to_be_visible()
        expect(page.locator(f"#{name} .moving")).to_have_count(1)
        expect(page.locator(f"#{name} .moving")).to_be_hidden()


def test_without_scripts_a_figure_is_its_image(emulating, browser, address):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        for chapter, name in FIGURES.items():
            page.goto(f"{address}book/{chapter}.html")
            expect(page.locator(f"#{name} img")).to_be_visible()
            assert page.locator(".moving").inner_text() == ""


def test_a_slider_shows_the_library_s_numbers_and_survives_back(page, address):
    page.goto(f"{address}book/tightness.html")
    page.get_by_role("slider").press("End")
    excess = (
        max(400 * compound_k(p) / crv_distance(Compound(p, a=100)) ** 2 for p in np.logspace(-2, 2, 9)) - 1
    )
    expect(page.locator(".moving dd").first).to_have_text(f"{excess:.1%}")
    leave_and_return(page, address)
    setting = ["a = 0.01", "a = 0.1", "a = 1", "a = 10", "a = 100"][
        int(page.get_by_role("slider").input_value())
    ]
    expect(page.locator(".moving .setting")).to_have_text(setting)


def test_a_point_is_drawn_at_its_ticks_and_a_label_stays_text(page):
    label = "</script><b>$x"
    x, y = Axis("x", 0.1, 100, log=True), Axis("", 1.5, -0.5, names=["first", label])
    panel = Panel(x, y, [Mark("o", [10, 1000], [1, 0], label=label)], label)
    page.set_content(slider_html("absent", label, [Frame(label, [panel], {label: label})] * 2))
    assert page.locator("b").count() == 0
    expect(page.locator(".outside")).to_have_text("1 more outside")
    ticks = [page.locator("text", has_text=re.compile(text)) for text in ("^10$", "script")]
    dot, across, up = (node.bounding_box() for node in (page.locator(".panels .mark path"), *ticks))
    assert dot["x"] + dot["width"] / 2 == pytest.approx(across["x"] + across["width"] / 2, abs=1)
    assert dot["y"] + dot["height"] / 2 == pytest.approx(up["y"] + up["height"] / 2, abs=2)


class Explorer:
    def __init__(self, page):
        self.page, self.root = page, page.locator("#explorer")
        self.notice = self.root.get_by_role("status", include_hidden=True)

    def __getitem__(self, name):
        return self.root.locator(f"[name={name}]")

    def write(self, name, text):
        """Key by key, since Firefox reports no change after Playwright's `fill`."""
        self[name].select_text()
        self[name].press("Backspace")
        self[name].press_sequentially(str(text))

    def type(self, name, text):
        self.write(name, text)
        self[name].press("Enter")

    def numbers(self, kind="measures"):
        return self.root.locator(f".{kind} dd").all_inner_texts()

    def shown(self):
        controls = self.root.locator("select, [type=text]").evaluate_all("(all) => all.map((x) => x.value)")
        return controls, self["stop"].get_attribute("aria-valuetext"), self.numbers()


@pytest.fixture
def explorer(page, address):
    page.goto(f"{address}book/explorer.html")
    return Explorer(page)


def test_the_explorer_by_keyboard(page, explorer):
    assert explorer["family"].locator("option").all_inner_texts() == list(FAMILIES)
    page.wait_for_load_state("networkidle")  # the fonts of the formulas come late
    page.context.set_offline(True)
    explorer["family"].focus()
    for key in ["ArrowDown", "Tab", "ArrowDown", "Tab", "Home", *["ArrowRight"] * 5]:
        page.keyboard.press(key)
    expect(explorer["parameter"]).to_have_value("0.25")
    index = wid(Additive(0.25, d=3))
    assert explorer.numbers()[0] == f"{index:.3f}"
    assert (
        explorer.numbers("matches")[0] == f"φ = {calibrate(Compound, index, definition='talk', d=3).phi:#.3g}"
    )
    for family in FAMILIES:
        explorer["family"].select_option(family)
        assert explorer.root.locator(".mark[data-style='.'] path").count() > 100
        assert "NaN" not in explorer.root.locator(".panels").inner_html()
    assert_legible(page, explorer.root)
    assert len(explorer.root.evaluate("(node) => node.outerHTML").encode()) < 300_000


def test_the_address_keeps_the_setting(page, explorer):
    explorer["family"].select_option("thinned")
    explorer["d"].select_option("5")
    for change in (lambda: explorer.type("talk", 0.37), lambda: explorer["stop"].press("ArrowLeft")):
        before = explorer.shown()
        change()
        after = explorer.shown()
        page.reload()
        assert explorer.shown() == after != before


def test_after_back_the_numbers_follow_the_controls(page, address, explorer):
    explorer["d"].select_option("3")
    leave_and_return(page, address)
    assert explorer.shown()[0][:3] == ["compound", "3", "1"]
    assert explorer.numbers()[1] == f"{wid(Compound(1, d=3), definition='published'):.3f}" == "0.559"
    explorer["family"].select_option("clayton")
    leave_and_return(page, address)
    explorer["stop"].press("End")
    assert explorer.shown()[0][:3] == ["clayton", "3", "100"]


def test_a_typed_target(explorer):
    explorer.type("published", 0.9)
    explorer["d"].select_option("3")
    expect(explorer["parameter"]).to_have_value("6.74")
    explorer["stop"].press("ArrowLeft")
    expect(explorer["parameter"]).to_have_value("5")
    explorer.type("talk", "0,8")
    phi = calibrate(Compound, 0.8, definition="talk", d=3).phi
    expect(explorer["parameter"]).to_have_value(f"{phi:.3g}")


@pytest.mark.parametrize("name", FAMILIES)
def test_typed_numbers_are_right_to_the_digits_shown(explorer, name):
    """Between the knots, and next to both ends, against the library's quadrature."""
    family = FAMILIES[name]
    explorer["family"].select_option(name)
    low, high = family.stops[0], family.stops[-1]
    for d, x in zip([2, 3, 5], [1.07 * low + 0.0004, 0.637, 0.9987 * high], strict=True):
        explorer["d"].select_option(str(d))
        explorer.type("parameter", x)
        truths = summary(family.make(x, d=d))
        for text, truth in zip(explorer.numbers(), truths.values(), strict=True):
            assert_right(text, truth, truth.error)
            assert len(text.partition(".")[2]) >= (2 if family.make(x, d=d).sampled else 3)
        explorer.type("published", float(truths["wid_published"]))
        assert_right(explorer["parameter"].input_value(), x)


def test_a_change_of_family_keeps_the_index(explorer):
    explorer.type("parameter", 2)
    index = f"{wid(Compound(2), definition='published'):.3f}"
    for family in [*reversed(FAMILIES)] * 2:
        explorer["family"].select_option(family)
        assert explorer.numbers()[1] == index
    expect(explorer["parameter"]).to_have_value("2.00")


def test_an_index_out_of_reach_is_said_to_be_and_is_kept(explorer):
    explorer["family"].select_option("additive")
    explorer["stop"].press("End")
    explorer["family"].select_option("compound")
    expect(explorer.notice).to_contain_text("= 1 needs φ > 1000")
    expect(explorer["published"]).to_have_value(f"{wid(Compound(1000), definition='published'):.3f}")
    explorer["family"].select_option("additive")
    expect(explorer["parameter"]).to_have_value("1")
    expect(explorer.notice).to_be_empty()


def test_bad_input_is_named_and_changes_nothing(page, address, explorer):
    before = explorer.numbers()
    for name, text in [
        ("published", "1.2"),
        ("talk", ""),
        *(("parameter", x) for x in ("0", "1,000", "<b>")),
    ]:
        explorer.type(name, text)
        expect(explorer.notice).to_contain_text(re.compile(f"must be a number from .* got “{text}”"))
        assert explorer.numbers() == before
    page.goto(f"{address}book/explorer.html?family=constructor&d=4&published=x")
    expect(explorer.notice).to_contain_text(re.compile("family must.* d must.* must be a number"))
    assert explorer.numbers() == before


@pytest.mark.parametrize("name", ["published", "talk"])
def test_the_slider_wins_over_a_half_typed_number(explorer, name):
    """The slider moves before the box loses the focus and reports its change."""
    explorer.write(name, "0.")
    explorer["stop"].click()
    expect(explorer["parameter"]).to_have_class("held")
    assert float(explorer["parameter"].input_value()) in FAMILIES["compound"].stops


def test_leaving_a_box_enters_its_number(explorer):
    explorer.write("published", "0.9")
    explorer["published"].press("Tab")
    assert explorer.numbers()[1] == "0.900"


@pytest.mark.parametrize("name", ["published", "talk"])
def test_enter_holds_a_number_that_was_not_changed(page, explorer, name):
    number = float(explorer[name].input_value())
    explorer[name].press("Enter")
    assert float(parse_qs(urlsplit(page.url).query)[name][0]) == number
    explorer["d"].select_option("5")
    assert float(explorer[name].input_value()) == number


@pytest.mark.parametrize("name", ["clayton", "additive"])
def test_numbers_that_have_an_order_are_shown_in_it(explorer, name):
    stops = FAMILIES[name].stops
    parameters = np.interp(np.linspace(0, len(stops) - 1, 60), range(len(stops)), stops).round(4)
    explorer["family"].select_option(name)
    for d in ("2", "3", "5"):
        explorer["d"].select_option(d)
        rows = explorer["parameter"].evaluate(MEASURES_AT, parameters.tolist())
        talk, published, _, lower, upper = np.array(rows, dtype=float).T
        assert np.ptp(published) > 0.5
        assert not parameters[lower > upper].tolist()
        assert not parameters[talk > published].tolist()


def test_the_address_has_short_numbers_and_restores_the_page(page, explorer):
    def carry_the_index():
        explorer.type("parameter", 2.3)
        explorer["family"].select_option("clayton")

    def return_to_a_vague_parameter():
        explorer["d"].select_option("5")
        explorer.type("published", 0.99995)
        assert "–" in explorer["parameter"].input_value()
        explorer["stop"].press("ArrowLeft")
        explorer["stop"].press("ArrowRight")

    for change in (carry_the_index, return_to_a_vague_parameter):
        change()
        assert not re.search(r"\d{8}", page.url)
        before = explorer.shown()
        page.reload()
        assert explorer.shown() == before
