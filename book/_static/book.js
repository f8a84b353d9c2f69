// What the theme leaves undone on every page. book.css has the styles that go with it.
(() => {
  const all = (selector) => document.querySelectorAll(selector);

  // A browser may break a line after inline maths, and strand the full stop that follows it.
  function keepPunctuation() {
    for (const maths of all("span.math")) {
      const next = maths.nextSibling;
      if (next?.nodeType !== Node.TEXT_NODE || !/^[.,;:?)]/.test(next.data)) continue;
      next.splitText(1);
      const pair = document.createElement("span");
      pair.style.whiteSpace = "nowrap";
      maths.before(pair);
      pair.append(maths, next);
    }
  }

  // A phone shows no scroll bar, so say on which sides a box hides something.
  function cueScrolling() {
    const cue = (box) => {
      const left = box.scrollLeft, right = box.scrollWidth - box.clientWidth - left;
      const sides = [left > 2 && "left", right > 2 && "right"].filter(Boolean).join(" ");
      if (sides) box.dataset.more = sides;
      else delete box.dataset.more;
    };
    // The cue changes the box's height, which an observer may not do within its own frame.
    const observer = new ResizeObserver((changes) =>
      requestAnimationFrame(() => changes.forEach(({ target }) => cue(target))),
    );
    const boxes = ".image-reference, span.math, div.math > mjx-container, .pst-scrollable-table-container, pre, dt.sig";
    for (const box of all(`article :is(${boxes})`)) {
      cue(box);
      observer.observe(box);
      box.addEventListener("scroll", () => cue(box), { passive: true });
    }
  }

  function printLight() {
    const page = document.documentElement.dataset;
    let onScreen;
    const enter = () => {
      onScreen ??= page.theme;
      page.theme = "light";
    };
    const leave = () => {
      page.theme = onScreen ?? page.theme;
      onScreen = undefined;
    };
    addEventListener("beforeprint", enter);
    addEventListener("afterprint", leave);
    // Some browsers announce printing only in this way.
    matchMedia("print").addEventListener("change", ({ matches }) => (matches ? enter() : leave()));
  }

  function linkStatements() {
    for (const title of all("div:is(.proof, .exercise)[id] > .admonition-title")) {
      const link = { className: "headerlink", href: `#${title.parentElement.id}`, title: "Link to this statement" };
      title.append(Object.assign(document.createElement("a"), link, { textContent: "#" }));
    }
  }

  // The theme opens the file in a tab, as text. In a folder a browser will not save it, but will run its copy as a script.
  function offerSource(link) {
    const file = link.href;
    Object.assign(link, { download: decodeURIComponent(file.split("/").pop()), target: "" });
    if (location.protocol !== "file:") return;
    link.addEventListener("click", (click) => {
      if (link.href !== file) return;
      click.preventDefault();
      const onload = () => {
        link.href = URL.createObjectURL(new Blob([PAGE_SOURCE], { type: "application/octet-stream" }));
        link.click();
      };
      document.head.append(Object.assign(document.createElement("script"), { src: `${file}.js`, onload }));
    });
  }

  const target = () =>
    document.querySelector(":target") ?? document.getElementById(location.hash.slice(1)) ?? document.querySelector(".best-match");
  const land = () => target()?.scrollIntoView({ behavior: "instant" });

  // Open the proof, solution or check that the address names or leads into. Say whether it was folded.
  function unfold() {
    const button = target()?.closest(".toggle-hidden")?.querySelector(".toggle-button");
    const check = target()?.closest(".verdict")?.querySelector("details:not([open])") ?? target()?.closest("details:not([open])");
    button?.click();
    if (check) check.open = true;
    return Boolean(button || check);
  }

  // A browser sets off for the target before formulas and cues have their heights, and so stops short of it.
  // After Back or a reload, or once the reader has moved, the place is the reader's.
  let arriving = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  for (const move of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    addEventListener(move, () => (arriving = false), { once: true, passive: true });
  }

  addEventListener("hashchange", () => unfold() && land());
  // A link to the place that the address already names changes nothing, so no event would tell of it.
  addEventListener("click", ({ target }) => target.closest?.("a[href]")?.href === location.href && unfold() && land());
  document.addEventListener("DOMContentLoaded", () => {
    unfold();
    linkStatements();
    keepPunctuation();
    printLight();
    for (const image of all(".cell_output img")) image.style.setProperty("--drawn", image.style.width);
    all("a.btn-download-source-button").forEach(offerSource);
    // This label would be read out in place of a verdict.
    for (const summary of all("details.hide > summary")) summary.removeAttribute("aria-label");
    for (const drawer of all("#pst-primary-sidebar-modal, #pst-secondary-sidebar-modal")) {
      drawer.addEventListener("click", ({ target }) => target.closest("a[href]") && drawer.close());
    }
  });
  addEventListener("load", async () => {
    await window.MathJax?.startup?.promise;
    await document.fonts.ready;
    cueScrolling();
    if (!arriving) return;
    unfold();
    land();
  });
})();
