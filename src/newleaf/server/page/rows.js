// A list of inputs, each with a tick and its slots: a candidate's members, the inbox, or a class's examples.

import { app } from "./api.js";
import { fill, h, number } from "./dom.js";
import { drafts } from "./drafts.js";
import { enlarger, picture } from "./pictures.js";
import { editSlots, markedText, onSelection, spans } from "./slots.js";

export const marksOf = (row) => spans(drafts.marks[row.id] ?? row.slots);
const keepMarks = (row, slots) => (drafts.marks[row.id] = slots);

/** A text with its slots. With `save`, selecting words marks them, and so does `edit`. */
function markable(row, save, kind = "") {
  const element = h(`span.text${kind}`, { dir: "auto" });
  const shown = () => marksOf(row) ?? row.suggested ?? [];
  const draw = () => fill(element, markedText(row.text, shown(), !marksOf(row)), row.is_cut && "…");
  const edit = (span) => editSlots(row.text, shown(), span, async (slots) => (await save(row, slots), draw()));
  draw();
  if (save) onSelection(element, row.text, edit);
  return { element, edit };
}

export const markableDraft = (row, kind) => markable(row, keepMarks, kind);

/** Make the list. Without `isTicked`, it cannot be edited. `details` gives what is shown beside a row. */
export function rowList({ isTicked, onTick, details = () => null, isLocked = () => false, saveMarks = keepMarks, kind = "" }) {
  const element = h(`ul.rows${app.state.images ? ".pictures" : ""}${kind}`, { onkeydown: moveBetweenTicks });
  const ticks = new Map();
  let rows = [], lastTicked;

  // With Shift, a tick reaches back to the last one.
  function tick(row, event) {
    const [from, to] = [rows.indexOf(row), event.shiftKey ? rows.indexOf(lastTicked) : -1].sort((a, b) => a - b);
    onTick(from < 0 ? [row] : rows.slice(from, to + 1).filter((other) => !isLocked(other)), event.target.checked);
    lastTicked = row;
    showTicks();
  }

  // Saving may draw the list anew, without the button to which a dialog would return.
  const regainFocus = (row) => element.contains(document.activeElement) || ticks.get(row.id)?.focus();

  function item(row) {
    const isEditable = isTicked && !isLocked(row);
    const box = isTicked && h("input", { type: "checkbox", checked: isTicked(row), disabled: !isEditable, "aria-label": row.name, onclick: (event) => tick(row, event) });
    const times = row.frequency > 1 && h("span.count", { title: "Times seen" }, `×${number(row.frequency)}`);
    if (box) ticks.set(row.id, box);
    if (row.image) return h("li", h("label", { title: row.name }, picture(row), box, times), enlarger(row), h("div.details", details(row)));
    const text = markable(row, isEditable && saveMarks);
    const marking = isEditable && h("button.link.on-hover", { type: "button", "aria-label": `Mark slots in ${row.name}`, onclick: () => text.edit().addEventListener("close", () => regainFocus(row)) }, "Slots");
    return h("li", box, text.element, h("div.details", marking, details(row), times));
  }

  function show(shown) {
    const focused = [...ticks].find(([, box]) => box === document.activeElement)?.[0];
    ticks.clear();
    fill(element, (rows = shown).map(item));
    ticks.get(focused)?.focus();
  }

  function extend(more) {
    rows = [...rows, ...more];
    element.append(...more.map(item));
  }

  const showTicks = () => rows.forEach((row) => ticks.has(row.id) && (ticks.get(row.id).checked = isTicked(row)));
  return { element, show, extend, showTicks, rows: () => rows };
}

function moveBetweenTicks(event) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (!step) return;
  const row = event.target.closest("li");
  event.preventDefault();
  (step > 0 ? row.nextElementSibling : row.previousElementSibling)?.querySelector("input")?.focus();
}
