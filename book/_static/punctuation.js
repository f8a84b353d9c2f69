// A browser may break a line after inline maths, and strand the full stop that follows it.
document.addEventListener("DOMContentLoaded", () => {
  for (const maths of document.querySelectorAll("span.math")) {
    const next = maths.nextSibling;
    if (next?.nodeType !== Node.TEXT_NODE || !/^[.,;:?)]/.test(next.data)) continue;
    next.splitText(1);
    const pair = document.createElement("span");
    pair.style.whiteSpace = "nowrap";
    maths.before(pair);
    pair.append(maths, next);
  }
});
