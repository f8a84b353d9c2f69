// Measurements of a page as it is drawn, for test_site.py. Each returns a list of faults.
({
  // Whatever is wider than its box must scroll, and say so.
  cutOff: () =>
    [...document.querySelectorAll("article *:not(svg, svg *, mjx-container *, .visually-hidden)")]
      .filter((box) => box.checkVisibility() && box.clientWidth > 1 && box.scrollWidth > box.clientWidth + 2)
      .filter((box) => {
        const { overflowX } = getComputedStyle(box);
        const cued = ["::before", "::after"].some((side) => getComputedStyle(box, side).content.includes("scroll"));
        return overflowX !== "visible" && !(overflowX === "auto" && cued);
      })
      .map((box) => `${box.scrollWidth} in ${box.clientWidth}, ${box.dataset.more}: ${box.outerHTML.slice(0, 200)}`),

  // A cue that changes the width that scrolls would turn itself on and off for ever.
  flickering: () =>
    [...document.querySelectorAll("article pre[data-more]")]
      .filter((box) => {
        const { scrollWidth, dataset } = box, { more } = dataset;
        delete dataset.more;
        const bare = box.scrollWidth;
        dataset.more = more;
        return bare !== scrollWidth;
      })
      .map((box) => box.id),

  cutOffChecks: () =>
    [...document.querySelectorAll("article :is(pre, summary p)")]
      .filter((line) => line.textContent.startsWith("✓") && line.scrollWidth > line.clientWidth)
      .map((line) => line.textContent),

  // A word of code or of a link to the next page may break only if no line could hold it.
  brokenWords: () =>
    [...document.querySelectorAll("article .pre, .prev-next-title")]
      .flatMap((box) => [...box.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE))
      .flatMap((text) =>
        [...text.data.matchAll(/\S+/g)].filter(({ 0: word, index }) => {
          const range = new Range();
          range.setStart(text, index);
          range.setEnd(text, index + word.length);
          const pieces = [...range.getClientRects()];
          const width = pieces.reduce((sum, piece) => sum + piece.width, 0);
          return new Set(pieces.map((piece) => piece.top)).size > 1 && width < 0.7 * innerWidth;
        }),
      )
      .map(([word]) => word),

  coveredFormulas: () =>
    [...document.querySelectorAll("div.math:has(.eqno)")]
      .filter((equation) => {
        const [number, formula] = [".eqno", "mjx-math"].map((part) =>
          equation.querySelector(part).getBoundingClientRect(),
        );
        return number.left < formula.right - 1 && number.top < formula.bottom - 1;
      })
      .map((equation) => equation.id),

  // A figure is drawn at 160 dots to the inch, with labels of 9.5 points.
  smallLabels: (pixels) =>
    [...document.querySelectorAll(".cell_output img")]
      .filter((image) => image.width && (9.5 / 72) * 160 * (image.width / image.naturalWidth) < pixels)
      .map((image) => image.alt),

  // The contrast ratio of WCAG 2, against the backgrounds as they lie on one another.
  faintText: (selector) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (layers) => {
      for (canvas.fillStyle of ["white", ...layers]) canvas.fillRect(0, 0, 1, 1);
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((x) =>
        x <= 10 ? x / 3295 : ((x / 255 + 0.055) / 1.055) ** 2.4,
      );
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const under = (node) => (node ? [...under(node.parentElement), getComputedStyle(node).backgroundColor] : []);
    const texts = [...document.querySelectorAll(`${selector}, ${selector} *`)].filter(
      (node) => node.checkVisibility({ visibilityProperty: true }) && !node.children.length && node.textContent.trim(),
    );
    if (!texts.length) return [`no text in ${selector}`];
    return texts
      .filter((node) => {
        const ratio = luminance([getComputedStyle(node).color]) / luminance(under(node));
        return Math.max(ratio, 1 / ratio) < 4.5;
      })
      .map((node) => node.textContent);
  },
})
