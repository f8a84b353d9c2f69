const UNIT = 1e-7; // of the tables
const LABELS = { wid_talk: "WID (talk)", wid_published: "I (published)", correlation: "correlation",
  moment_bound: "distance, at least", intensity_bound: "distance, at most" };
const PENS = { wid_published: ["-", "blue"], wid_talk: ["--", "orange"], correlation: [":", "grey"] };
const INDICES = { published: "wid_published", talk: "wid_talk" };

// One family with d groups, read from its table. Every number comes with an estimate of its error.
function curve(name, d) {
  const { knots, tables } = data[name], log = knots.at(-1) > 1;
  const place = (x) => (log ? Math.log(x) : Math.asin(Math.sqrt(x))), places = knots.map(place);

  function polynomial({ values, errors }, t, size) {
    const next = places.findIndex((at) => at >= t);
    const first = Math.max(0, Math.min((next < 0 ? knots.length : next) - size / 2, knots.length - size));
    const near = places.slice(first, first + size);
    let value = 0, error = 0;
    near.forEach((own, k) => {
      const weight = near.reduce((product, at) => (at === own ? product : (product * (t - at)) / (own - at)), 1);
      value += weight * values[first + k] * UNIT;
      error += Math.abs(weight) * errors[first + k] * UNIT;
    });
    return { value, error };
  }
  // Through the eight nearest knots. What the outer two add shows how far to trust it.
  function measure(key, x) {
    const [fine, coarse] = [8, 6].map((size) => polynomial(tables[d][key], place(x), size));
    return { value: Math.max(fine.value, 0), error: fine.error + 2 * Math.abs(fine.value - coarse.value) };
  }
  // Where the measure meets a target, after it is moved by `shift` times its error.
  function invert(key, target, shift = 0) {
    const below = (x) => {
      const { value, error } = measure(key, x);
      return value + shift * error < target;
    };
    let [low, high] = [knots[0], knots.at(-1)];
    if (!below(low)) return low;
    for (let step = 0; step < 50; step++) {
      const middle = (low + high) / 2;
      if (below(middle)) low = middle;
      else high = middle;
    }
    return high;
  }
  // The parameter with this index, and the range that the errors allow. Beyond reach it is the nearer end.
  function solve(key, target, slack = 0) {
    const end = !slack && (target === 0 || target === 1);
    const value = end ? knots.at(-target) : invert(key, target), miss = target - measure(key, value).value;
    if (end && !log) return { value, error: 0 };
    if (end || Math.abs(miss) > UNIT + slack) return { value, error: 0, beyond: value === knots[0] ? "<" : ">" };
    const range = [invert(key, target - slack, 1), invert(key, target + slack, -1)];
    return { value, range, error: Math.max(value - range[0], range[1] - value) };
  }
  return { ...data[name], log, measure, solve };
}

// A digit is shown only if the error is at most half a unit of it.
function digits({ value, error }, most) {
  return value.toFixed(Math.max(0, Math.min(most, Math.floor(-Math.log10(2 * error)))));
}
// Three significant digits of a parameter, more next to the end of the unit interval, and a range if it is vague.
function parameterText({ log }, found) {
  if (!found.error) return String(found.value);
  if (found.error > Math.min(0.5, found.value / 20)) return found.range.map((x) => +x.toPrecision(3)).join("–");
  const size = log ? found.value : Math.min(found.value, 10 * (1 - found.value));
  return digits(found, Math.min(7, 2 - Math.floor(Math.log10(size * 1.0005))));
}

root.id = "explorer";
const choices = add(root, "div", { class: "controls" }), boxes = add(root, "div", { class: "controls boxes" });
// Without autocomplete="off", Back would restore the controls and not the numbers.
const control = (parent, text, tag, attributes) =>
  add(add(parent, "label", {}, text), tag, { autocomplete: "off", ...attributes });
const box = (name, text) => control(boxes, text, "input", { name, type: "text", inputmode: "decimal" });
const family = control(choices, "Family", "select", { name: "family" });
const groups = control(choices, "Groups", "select", { name: "d" });
const slider = add(choices, "input", { name: "stop", type: "range", autocomplete: "off", "aria-label": "Parameter" });
const typed = { parameter: box("parameter", "parameter"), published: box("published", LABELS.wid_published),
  talk: box("talk", LABELS.wid_talk) };
const notice = add(root, "p", { role: "status" });
const measures = add(root, "dl", { class: "measures", "aria-live": "polite" }), draw = stage(root);
add(root, "p", {}, "The same index in the other families:");
const matches = add(root, "dl", { class: "matches" });
const names = Object.keys(data), dims = Object.keys(data[names[0]].tables);
for (const name of names) family.add(new Option(name));
for (const d of dims) groups.add(new Option(d));

// The whole setting: a family, d, and the one number that is held, which is the parameter or an index.
// That number is there as a `value`, and as it is `written` in the address.
// The controls and the address are written from the setting, and never read back.
let state, positions;
let editing; // the box whose text has been changed since the setting was last shown

function current() {
  const own = curve(state.family, state.d), held = INDICES[state.held];
  const found = held ? own.solve(held, state.value) : { value: state.value, error: 0 };
  const values = {};
  for (const key in LABELS) {
    const at = (x) => own.measure(key, Math.min(Math.max(x, own.knots[0]), own.knots.at(-1)));
    const { value, error } = at(found.value), moved = [-1, 1].map((side) => at(found.value + side * found.error));
    values[key] = { value, error: error + Math.max(...moved.map((other) => Math.abs(other.value - value))) };
  }
  // Bounds that are close could cross, by their errors or by being rounded to different digits.
  const { moment_bound: lower, intensity_bound: upper } = values;
  upper.value = Math.max(lower.value, upper.value);
  upper.error = lower.error = Math.max(lower.error, upper.error);
  // So could the two indices near 0, where WID is about half of I.
  values.wid_talk.value = Math.min(values.wid_talk.value, values.wid_published.value);
  values.wid_talk.error = Math.max(values.wid_talk.error, values.wid_published.error);
  // Where a parameter reaches independence or exchangeability, the index is exact.
  const { wid_published: index } = values;
  if (!own.log && Number.isInteger(found.value) && Number.isInteger(+index.value.toFixed(7))) {
    values.wid_published = { value: Math.round(index.value), error: 0 };
  }
  // One index fixes the other, since 1 − I = (1 − WID)².
  const talk = held === "wid_talk" ? state.value : 1 - Math.sqrt(1 - state.value);
  if (held && !found.beyond) {
    values.wid_talk = { value: talk, error: 0 };
    values.wid_published = { value: 1 - (1 - talk) ** 2, error: 0 };
  }
  return { own, found, values };
}

function panels(own, x) {
  const { stops, knots, symbol } = own, scale = own.log ? Math.log : (value) => value;
  const across = (value) => (SIDE * (scale(value) - scale(stops[0]))) / (scale(stops.at(-1)) - scale(stops[0]));
  const gaps = stops.map((stop) => Math.abs(across(stop) - across(x))), k = gaps.indexOf(Math.min(...gaps));
  const axis = (label, values, place) => ({ label, ticks: values.map((value) => [place(value), String(value)]) });
  const sizes = (group) => axis(`jump in group ${group}`, [0, 1, 2, 3], (size) => (SIDE * size) / 3);
  const point = (key, value) => [across(value), SIDE * Math.min(own.measure(key, value).value, 1)];
  const ticks = own.log ? stops.filter((stop) => Number.isInteger(Math.log10(stop))) : [0, 0.5, 1];
  return [
    { x: sizes(1), y: sizes(2), square: true,
      title: `Jumps at ${symbol} = ${stops[k]}${gaps[k] > 0.01 ? ", the nearest stop" : ""}`,
      marks: [{ style: "-", colour: "grey", points: [0, 0, SIDE, SIDE] },
        { style: ".", colour: "blue", points: own.jumps[k].map((size) => (SIDE * size) / 300) }] },
    { x: axis(symbol, ticks, across), y: axis("", [0, 0.5, 1], (value) => SIDE * value), square: true,
      title: `Dependence of ${state.d} groups`,
      marks: [{ style: "-", colour: "grey", points: [across(x), 0, across(x), SIDE] },
        ...Object.entries(PENS).flatMap(([key, [style, colour]]) => [
          { style, colour, label: LABELS[key], points: knots.flatMap((knot) => point(key, knot)) },
          { style: "o", colour, points: point(key, x) }])] },
  ];
}

function show({ sliding = false } = {}) {
  const { own, found, values } = current(), text = parameterText(own, found);
  editing = null;
  family.value = state.family;
  groups.value = state.d;
  // A value between two stops becomes one, so that an arrow key leads to its neighbours.
  const here = Number(text) || +found.value.toPrecision(3);
  if (!sliding) positions = [...new Set([...own.stops, here])].sort((a, b) => a - b);
  slider.max = positions.length - 1;
  slider.value = positions.indexOf(here);
  slider.setAttribute("aria-valuetext", `${own.symbol} = ${text}`);
  typed.parameter.previousSibling.textContent = own.symbol;
  for (const [name, input] of Object.entries(typed)) {
    const held = name === state.held && !found.beyond, short = held && state.written.length < 9;
    input.value = short ? state.value : name in INDICES ? digits(values[INDICES[name]], 3) : text;
    input.classList.toggle("held", held);
    input.removeAttribute("aria-invalid");
  }
  notice.textContent = found.beyond ? `${LABELS[INDICES[state.held]]} = ${+state.value.toPrecision(7)} needs `
    + `${own.symbol} ${found.beyond} ${text}, which is off this page. The numbers are for ${own.symbol} = ${text}.` : "";
  list(measures, Object.entries(LABELS).map(([key, label]) => [label, digits(values[key], 3)]));
  draw(panels(own, found.value));
  list(matches, names.filter((name) => name !== state.family).map((name) => {
    const other = curve(name, state.d), { value, error } = values.wid_published;
    const match = other.solve("wid_published", value, error);
    return [name, `${other.symbol} ${match.beyond ?? "="} ${parameterText(other, match)}`];
  }));
}

// Holds a number given as text, or says why it cannot be held.
function hold(held, text) {
  const { stops, symbol } = data[state.family], [low, high] = held in INDICES ? [0, 1] : [stops[0], stops.at(-1)];
  // Some phones offer only a decimal comma. "1,000" could be either, and is refused.
  const plain = /^[1-9]\d*,\d{3}$/.test(text.trim()) ? "" : text.trim().replace(",", ".");
  const value = /^[\d.e+-]+$/i.test(plain) ? Number(plain) : NaN;
  if (!(low <= value && value <= high)) {
    return `${LABELS[INDICES[held]] ?? symbol} must be a number from ${low} to ${high}, got “${text.slice(0, 20)}”.`;
  }
  Object.assign(state, { held, value, written: plain });
}

function readAddress() {
  const query = new URLSearchParams(location.search), faults = [];
  function choose(name, options) {
    const wanted = query.get(name) ?? options[0];
    if (options.includes(wanted)) return wanted;
    faults.push(`${name} must be one of ${options.join(", ")}, got “${wanted.slice(0, 20)}”.`);
    return options[0];
  }
  state = { family: choose("family", names), d: choose("d", dims) };
  const { stops } = data[state.family];
  hold("parameter", stops.at(-1) > 1 ? "1" : "0.5");
  const held = Object.keys(typed).find((name) => query.has(name));
  if (held) faults.push(hold(held, query.get(held)));
  show();
  if (faults.some(Boolean)) notice.prepend(`In the address, ${faults.join(" ")} `);
}

function writeAddress() {
  if (root.closest(".jp-Notebook")) return; // there the address is JupyterLab's
  const url = new URL(location);
  for (const name in typed) url.searchParams.delete(name);
  for (const pair of [["family", state.family], ["d", state.d], [state.held, state.written]]) url.searchParams.set(...pair);
  try {
    history.replaceState(history.state, "", url);
  } catch {
    // A sandboxed frame has no address of its own, and the explorer works without one.
  }
}

family.addEventListener("change", () => {
  if (state.held === "parameter") {
    // The tables have seven decimals. That is too long to be echoed, so the box still shows three.
    const index = Math.min(current().values.wid_published.value, 1);
    hold("published", Number.isInteger(index) ? String(index) : index.toFixed(7));
  }
  state.family = family.value;
  show();
});
groups.addEventListener("change", () => {
  state.d = groups.value;
  show();
});
slider.addEventListener("input", () => {
  const value = positions[slider.value];
  Object.assign(state, { held: "parameter", value, written: String(value) });
  show({ sliding: true });
});
function enter(input) {
  const fault = hold(input.name, input.value);
  if (!fault) return show();
  notice.textContent = `${fault} The numbers below have not changed.`;
  input.setAttribute("aria-invalid", true);
}
for (const input of Object.values(typed)) {
  input.addEventListener("input", () => (editing = input));
  // A browser reports a change even if `show` has since replaced what was typed.
  input.addEventListener("change", () => editing === input && enter(input));
  input.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    enter(input);
    writeAddress();
  });
}
root.addEventListener("change", writeAddress);
addEventListener("popstate", readAddress);
readAddress();
