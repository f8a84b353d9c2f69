// Adapts Sphinx's search. book/_ext/search.py loads this file, and supplies CHAPTERS, ARTICLES and NUMBERED.
(() => {
  const english = new Stemmer();
  const stem = (word) => english.stemWord(word.toLowerCase().normalize("NFD").replace(/\p{Mark}/gu, ""));
  const stems = (text) => splitQuery(text.toLowerCase()).filter((word) => !stopwords.includes(word)).map(stem);
  // The index was stemmed without its accents too.
  Stemmer = function () {
    this.stemWord = stem;
  };

  const wanted = stems(new URLSearchParams(location.search).get("q") ?? "");
  const names = (text) => wanted.length > 0 && wanted.every((word) => stems(text).includes(word));

  // The first chapter to introduce a term defines it. One word may come up in passing, so there a title wins.
  const titled = CHAPTERS.filter((chapter) => chapter.titles.some(names));
  const introducing = CHAPTERS.filter((chapter) => chapter.terms.some(([term]) => names(term)));
  const ranked = [...new Set(wanted.length === 1 ? [...titled, ...introducing] : [...introducing, ...titled])];

  Scorer.score = (result) => {
    const [name, , anchor, , score] = result;
    const place = ranked.findIndex((chapter) => chapter.name === name);
    if (place < 0) return score;
    const chapter = ranked[place];
    if (!anchor && !titled.includes(chapter)) result[2] = "#" + chapter.terms.find(([term]) => names(term))[1];
    // Sphinx's own scores stay below 100. The library's matches follow the defining chapter.
    return score + (place === 0 ? 100 : 10 - place / ranked.length);
  };

  // "Theorem 6.1", "fig. 6.1" or "(6.1)". With no kind named, everything that has the number.
  function numbered(query) {
    const [number] = query.match(/\d+(\.\d+)+/) ?? [];
    const words = splitQuery(query.toLowerCase().replace("thm", "theorem").replace("eqn", "equation"));
    const places = NUMBERED.filter((place) => place.number === number);
    const named = places.filter(({ kind }) => words.some((word) => kind.toLowerCase().startsWith(word)));
    const result = ({ name, title, kind, anchor }) => [name, `${title} > ${kind} ${number}`, `#${anchor}`, null, 200];
    return (named.length ? named : places).map(result);
  }

  const matches = (passage) => splitQuery(passage.textContent).filter((word) => wanted.includes(stem(word)));
  const merit = (passage) => new Set(matches(passage).map(stem)).size;
  const passages = (node) => [...node.querySelectorAll("p:not(.admonition-title, .rubric)")];

  // Sphinx cuts 240 characters out of the page, through formulas and code. Show one whole passage.
  function excerpt(name, anchor, cited) {
    const article = new DOMParser().parseFromString(ARTICLES[name], "text/html");
    const scope = article.getElementById(anchor.slice(1)) ?? article;
    const candidates = [...passages(scope), ...passages(article)];
    const best = cited
      ? (passages(scope)[0] ?? scope.previousElementSibling) // an equation has the sentence that leads to it
      : candidates.sort((one, other) => merit(other) - merit(one))[0];

    const summary = Object.assign(document.createElement("p"), { className: "context" });
    if (!best) return summary;
    best.querySelectorAll(".headerlink").forEach((node) => node.remove());
    best.querySelectorAll("a").forEach((link) => link.replaceWith(...link.childNodes));
    summary.append(...best.childNodes);
    return summary;
  }

  function show(result, cited) {
    const [name, , anchor, description] = result;
    _displayItem(result, [], []);
    if (!description) Search.output.lastChild.append(excerpt(name, anchor, cited));
  }

  // Sphinx would fetch each page for its excerpt, which a browser forbids in a folder.
  DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = false;

  Search.query = (query) => {
    // Sphinx looks words up in plain objects, where "constructor" finds what every object inherits.
    const bare = { __proto__: null, hasOwnProperty: Object.prototype.hasOwnProperty };
    for (const words of [Search._index.terms, Search._index.titleterms]) Object.setPrototypeOf(words, bare);

    const [, terms, excluded, typed, objects] = Search._parseQuery(query);
    const cited = numbered(query);
    const found = cited.length ? cited : Search._performSearch(query, terms, excluded, typed, objects).reverse();
    for (const result of found) show(result, cited.length > 0);

    // The page that the reader chooses marks the same words, in each form that was found.
    const forms = [...Search.output.querySelectorAll(".context")].flatMap(matches);
    const words = cited.length ? [] : [...new Set([...typed, ...forms])];
    SphinxHighlight.mark(Search.output, words);
    localStorage.setItem("sphinx_highlight_terms", words.join(" "));
    MathJax.startup.promise = MathJax.startup.promise.then(() => MathJax.typesetPromise([Search.output]));
    _finishSearch(found.length);
  };
})();
