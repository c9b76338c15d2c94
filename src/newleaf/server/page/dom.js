// Building the page. Strings only ever become text nodes, so nothing that a user wrote can become markup.

const SVG_TAGS = new Set(["svg", "g", "circle", "text", "title", "rect", "line", "polyline", "polygon"]);

/** Make an element, as in h("button.primary", {onclick}, "Save"). Children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const percent = (share, digits = 1) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const rounded = (share) => percent(share, 0);
export const interval = ({ low, high }) => `${rounded(low)} to ${rounded(high)}`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
export const listing = (names, most = 8) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${number(names.length - most)} more` : "");
export const labelled = (label) => label ?? "out of scope";
export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);
export const heading = (...text) => h("h1", { tabindex: -1 }, text);
export const empty = (title, ...body) => h("div.empty", h("h2", title), body);
export const loading = (text = "Loading…") => h("p.muted.loading", text);
export const field = (text, control) => h("label.field", h("span", text), control);
export const bar = (share) => h("progress.bar", { value: share ?? 0, "aria-hidden": "true" });
export const meter = (share) => h("span.meter", bar(share), percent(share));
export const isTyping = (element) => element.matches("input:not([type=checkbox], [type=radio]), textarea, select");

/** A class's name, which may wrap between its words. */
export const named = (label) => h("span.name", labelled(label).split(/(?<=[_./:])/).map((part, place) => [place > 0 && h("wbr"), part]));
export const classHash = (label) => (label === null ? "#classes/out-of-scope" : `#classes/=${encodeURIComponent(label)}`);
export const classLink = (label) => h("a", { href: classHash(label) }, named(label));

/** Make a table. A heading that starts with ">" marks a column of numbers, and "~" one that a narrow screen also hides. */
export function table(headings, rows) {
  const kinds = headings.map((text) => ({ ">": ".n", "~": ".n.wide" })[text[0]] ?? "");
  const head = h("tr", headings.map((text, column) => h(`th${kinds[column]}`, text.replace(/^[>~]/, ""))));
  return h("table", h("thead", head), h("tbody", rows.map((row) => h("tr", row.map((content, column) => h(`td${kinds[column]}`, content))))));
}

/** Make a select that starts with nothing chosen. Each option is [value, text]. */
export function chooser(options) {
  return h("select", { required: true }, h("option", { value: "" }, "Choose…"), options.map(([value, text]) => h("option", { value }, text)));
}

export function asDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });
}

/** Return a function that calls `work` once the calls have stopped for a moment. */
export function debounced(work, milliseconds) {
  let timer;
  return () => (clearTimeout(timer), (timer = setTimeout(work, milliseconds)));
}
