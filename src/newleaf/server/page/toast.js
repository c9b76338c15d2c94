// Messages at the foot of the page. A problem, a job's news and what was just done each have their place, so none hides another.

import { button, fill, h } from "./dom.js";

const SHOWN_MILLISECONDS = 15_000;
const timers = new Map();

function show(place, message, ...buttons) {
  const holder = document.getElementById(place);
  fill(holder, message && h("div", { onclick: (event) => event.target.matches("button") && fill(holder) }, h("span", message), buttons, button("Close", null)));
  clearTimeout(timers.get(place));
  if (place !== "problem") timers.set(place, setTimeout(() => fill(holder), SHOWN_MILLISECONDS));
}

/** With no message, each clears its place. */
export const problem = (message) => show("problem", message);
export const news = (message, hash) => show("news", message, hash && button("Show", () => (location.hash = hash)));
export const done = (message, undo) => show("done", message, undo && h("button", { id: "undo", title: "Key: u", onclick: () => undo() }, "Undo"));
