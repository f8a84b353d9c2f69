// Replaces Sphinx's marking of the words searched for, which minds accents and cuts up the labels of controls.
(() => {
  const UNMARKED = ".moving, .nohighlight, svg, script, style, button, select, textarea";
  // One letter for each letter, so that a place in the plain text is the same place in the page's.
  const plain = (text) => text.replace(/[^ -~]/g, (letter) => letter.normalize("NFD")[0]).toLowerCase();
  const literal = (word) => plain(word.normalize()).replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

  function texts(root) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), found = [];
    while (walker.nextNode()) found.push(walker.currentNode);
    return found.filter((text) => !text.parentElement.closest(UNMARKED));
  }

  SphinxHighlight.mark = (root, words) => {
    if (!words.length) return;
    const longestFirst = words.map(literal).sort((one, other) => other.length - one.length);
    const pattern = new RegExp(longestFirst.join("|"), "g");
    for (const text of texts(root)) {
      // From the end, so that the earlier places stay where they are.
      for (const match of [...plain(text.data).matchAll(pattern)].reverse()) {
        const word = text.splitText(match.index);
        word.splitText(match[0].length);
        const mark = Object.assign(document.createElement("span"), { className: "highlighted" });
        word.before(mark);
        mark.append(word);
      }
    }
  };

  SphinxHighlight.highlightSearchWords = () => {
    const words = localStorage.getItem("sphinx_highlight_terms") || new URLSearchParams(location.search).get("highlight");
    localStorage.removeItem("sphinx_highlight_terms");
    const article = document.querySelector("article") ?? document.body;
    SphinxHighlight.mark(article, words?.match(/\S+/g) ?? []);

    // book.js takes the reader to the passage with the most of the words, unless the address names a place.
    const marks = (passage) => [...passage.querySelectorAll(".highlighted")].map((mark) => plain(mark.textContent));
    const merit = (passage) => new Set(marks(passage)).size;
    const passages = [...article.querySelectorAll("p:not(.admonition-title, .rubric)")].filter(merit);
    const best = passages.sort((one, other) => merit(other) - merit(one))[0] ?? article.querySelector(".highlighted");
    best?.classList.add("best-match");
  };
})();
