// Showing and marking slots. The server counts code points, where JavaScript's strings count UTF-16 units.

import { ask, button, field, fill, h, nameBox } from "./dom.js";

const length = (text) => [...text].length;
const overlap = (a, b) => a.start < b.end && b.start < a.end;
const byStart = (slots) => [...slots].sort((a, b) => a.start - b.start);

export function markedText(text, slots, areSuggested = false) {
  const letters = [...text], parts = [];
  let position = 0;
  for (const { name, start, end } of byStart(slots)) {
    if (start < position) continue;
    // The name is drawn by the style sheet, so that it never counts in a selection.
    const attributes = { "data-name": name, title: areSuggested && "Suggested by the model" };
    const mark = h(areSuggested ? "mark.suggested" : "mark", attributes, letters.slice(start, end).join(""));
    parts.push(letters.slice(position, start).join(""), mark);
    position = end;
  }
  return [...parts, letters.slice(position).join("")];
}

/** What is selected inside this element, without the spaces around it. */
export function selectedSpan(element, text) {
  const range = getSelection().rangeCount ? getSelection().getRangeAt(0) : null;
  if (!range || !element.contains(range.startContainer)) return null;
  const before = new Range();
  before.setStart(element, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const chosen = text.substr(before.toString().length, range.toString().length);
  const start = length(before.toString()) + length(chosen) - length(chosen.trimStart());
  return chosen.trim() ? { start, end: start + length(chosen.trim()) } : null;
}

/** Words are chosen by selecting them or, from the keyboard, by typing them. */
export function editSlots(text, given, selection, save) {
  let slots = given.map(({ name, start, end, role, group }) => ({ name, start, end, role, group }));
  const cut = (span) => [...text].slice(span.start, span.end).join("");
  const shown = h("p.text.large", { dir: "auto", onmouseup: () => choose(selectedSpan(shown, text)) });
  const list = h("p.chips");
  const words = h("input", { autocomplete: "off", autofocus: !selection, oninput: () => (selection = null) });
  const name = nameBox("slots", { required: false, autofocus: Boolean(selection) });
  const problem = h("p.problem", { role: "alert" });

  function draw() {
    const remove = (slot) => () => ((slots = slots.filter((own) => own !== slot)), draw(), words.focus());
    fill(shown, markedText(text, slots));
    fill(list, byStart(slots).map((slot) => h("button.chip", { type: "button", "aria-label": `Remove ${slot.name}: ${cut(slot)}`, onclick: remove(slot) }, `${slot.name}: ${cut(slot)} ✕`)));
  }

  function choose(span) {
    if (!span) return;
    words.value = cut((selection = span));
    name.focus();
  }

  function typedSpan() {
    const typed = words.value.trim(), found = [];
    for (let at = text.indexOf(typed); typed && at >= 0; at = text.indexOf(typed, at + 1)) {
      const isWhole = !/[\p{L}\p{N}]/u.test((text[at - 1] ?? "") + (text[at + typed.length] ?? ""));
      const span = { start: length(text.slice(0, at)), end: length(text.slice(0, at) + typed) };
      found.push({ span, rank: 2 * !isWhole + slots.some((slot) => overlap(slot, span)) });
    }
    return found.sort((a, b) => a.rank - b.rank)[0]?.span;
  }

  function add() {
    const span = selection ?? typedSpan();
    if (!span) throw new Error("Select words in the text, or type them exactly as they stand there.");
    if (!name.value.trim()) throw new Error("Give the slot a name, such as city.");
    slots = [...slots.filter((slot) => !overlap(slot, span)), { name: name.value.trim(), ...span }];
    selection = null;
    words.value = name.value = "";
    draw();
  }

  const addAnother = () => {
    try {
      add();
      fill(problem);
      words.focus();
    } catch (error) {
      fill(problem, error.message);
    }
  };
  const advice = h("small.muted", "Mark every slot in this text. The model learns that the other words are none.");
  const body = [shown, list, h("div.row", field("Words", words), field("Slot name", name), button("Add", addAnother)), advice, problem];
  draw();
  if (selection) words.value = cut(selection);
  ask("Mark slots", body, "Save", () => (words.value && add(), save(slots)));
}
