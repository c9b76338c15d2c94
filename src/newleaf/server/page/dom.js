// Building the page. Strings only ever become text nodes, so nothing that a user wrote can become markup.

const SVG_TAGS = new Set(["svg", "g", "circle", "text", "title", "rect"]);

/** h("button.primary", {onclick}, "Save"). Children that are null or false are left out. */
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
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
export const labelled = (label) => label ?? "out of scope";
export const labelFrom = (typed) => (typed.trim().toLowerCase() === labelled(null) ? null : typed.trim());
export const button = (text, onclick, kind = "") => h(`button${kind}`, { type: "button", onclick }, text);
export const empty = (title, ...body) => h("div.empty", h("h2", title), body);
export const meter = (share) => h("span.meter", h("progress", { value: share ?? 0, "aria-hidden": "true" }), percent(share));

/** A heading that starts with ">" is a number's. */
export function table(headings, rows) {
  const cell = (tag, column, content) => h(headings[column].startsWith(">") ? `${tag}.n` : tag, content);
  return h(
    "div.scroll",
    h(
      "table",
      h("thead", h("tr", headings.map((heading, column) => cell("th", column, heading.replace(">", ""))))),
      h("tbody", rows.map((row) => h("tr", row.map((content, column) => cell("td", column, content))))),
    ),
  );
}

let toastTimer;

export function toast(message, { undo, bad, link } = {}) {
  const holder = document.querySelector("#toast");
  const close = () => fill(holder);
  const undoing = undo && h("button", { id: "undo", title: "Key: u", onclick: () => (close(), undo()) }, "Undo");
  fill(holder, h(bad ? "div.bad" : "div", h("span", message), link && button("Show", () => (close(), (location.hash = link))), undoing, button("Close", close)));
  clearTimeout(toastTimer);
  if (!bad) toastTimer = setTimeout(close, 12000);
}

/** A dialog that stays open, showing the cause, if `submit` fails. */
export function ask(title, body, verb, submit, kind = ".primary") {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(`button${kind}`, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit();
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
      confirm.disabled = false;
      confirm.focus();
    }
  };
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), body, problem, h("div.row.end", button("Cancel", () => dialog.close()), confirm)),
  );
  document.body.append(dialog);
  dialog.showModal();
}

export const field = (text, control) => h("label.field", h("span", text), control);

/** It starts with nothing chosen. Each option is [value, text]. */
export function chooser(options) {
  return h("select", { required: true }, h("option", { value: "" }, "Choose…"), options.map(([value, text]) => h("option", { value }, text)));
}

/** A text box that offers the names that exist. */
export function nameBox(list, attributes = {}) {
  return h("input", { list, required: true, maxlength: 200, pattern: ".*\\S.*", autocomplete: "off", spellcheck: "false", ...attributes });
}
