// Showing and marking slots. The server counts code points, where JavaScript's strings count UTF-16 units.

import { app, get } from "./api.js";
import { ask } from "./dialog.js";
import { button, field, fill, h } from "./dom.js";
import { drafts } from "./drafts.js";

// A letter of a script that puts spaces between its words.
const IN_WORD = /[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}\p{sc=Devanagari}\p{M}\p{Nd}]/u;
const listeners = new WeakMap();
const length = (text) => [...text].length;
const overlap = (a, b) => a.start < b.end && b.start < a.end;
const byStart = (slots) => [...slots].sort((a, b) => a.start - b.start);

/** Keep only the keys of each slot that the server accepts. */
export const spans = (slots) => slots?.map(({ name, start, end, role, group }) => ({ name, start, end, role, group })) ?? null;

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

/** Call `choose` with the span of words that are selected in this element. The drag must begin in it, and may end anywhere. */
export function onSelection(element, text, choose) {
  listeners.set(element, () => {
    const span = selectedSpan(element, text);
    if (span) choose(span);
  });
}

addEventListener("mouseup", (event) => {
  const anchor = getSelection().anchorNode;
  const element = (anchor instanceof Element ? anchor : anchor?.parentElement)?.closest(".text");
  if (!event.target.closest?.("button, input, a")) listeners.get(element)?.();
});

/** What is selected of this element's text, as whole words. */
function selectedSpan(element, text) {
  const range = getSelection().getRangeAt(0), letters = [...text];
  const offset = (node, at) => {
    const before = new Range();
    before.selectNodeContents(element);
    if (before.comparePoint(node, at) < 0) return 0;
    if (element.contains(node)) before.setEnd(node, at);
    return Math.min(length(before.toString()), letters.length);
  };
  let start = offset(range.startContainer, range.startOffset), end = offset(range.endContainer, range.endOffset);
  while (start < end && !letters[start].trim()) start += 1;
  while (start < end && !letters[end - 1].trim()) end -= 1;
  if (start === end) return null;
  const isMidWord = (at) => IN_WORD.test(letters[at - 1] ?? "") && IN_WORD.test(letters[at] ?? "");
  while (isMidWord(start)) start -= 1;
  while (isMidWord(end)) end += 1;
  getSelection().removeAllRanges();
  return { start, end };
}

/** Open the dialog that marks a text's slots. Words are chosen by selecting them or, from the keyboard, by typing them. */
export function editSlots(text, given, selection, save) {
  let slots = spans(given);
  const cut = (span) => [...text].slice(span.start, span.end).join("");
  const shown = h("p.text.large", { dir: "auto" });
  const list = h("p.chips");
  const words = h("input", { autocomplete: "off", autofocus: !selection, oninput: () => (selection = null) });
  const name = h("input", { list: "slots", maxlength: 200, autocomplete: "off", spellcheck: "false", autofocus: Boolean(selection) });
  const problem = h("p.problem", { role: "alert" });
  let warnedOf;

  function draw() {
    const remove = (slot) => () => ((slots = slots.filter((other) => other !== slot)), draw(), words.focus());
    fill(shown, markedText(text, selection ? [...slots.filter((slot) => !overlap(slot, selection)), { name: "?", ...selection }] : slots));
    fill(list, byStart(slots).map((slot) => h("button.chip", { type: "button", "aria-label": `Remove ${slot.name}: ${cut(slot)}`, onclick: remove(slot) }, `${slot.name}: ${cut(slot)} ✕`)));
  }

  function choose(span) {
    words.value = cut((selection = span));
    draw();
    name.focus();
  }

  /** Find the typed words in the text, preferring whole words, and then a place that is not marked yet. */
  function typedSpan() {
    const typed = words.value.trim(), found = [];
    for (let at = text.indexOf(typed); typed && at >= 0; at = text.indexOf(typed, at + 1)) {
      const isWhole = !/[\p{L}\p{N}]/u.test((text[at - 1] ?? "") + (text[at + typed.length] ?? ""));
      const span = { start: length(text.slice(0, at)), end: length(text.slice(0, at) + typed) };
      found.push({ span, rank: 2 * !isWhole + slots.some((slot) => overlap(slot, span)) });
    }
    return found.sort((a, b) => a.rank - b.rank)[0]?.span;
  }

  /** Return the slot's name as the server would store it. One that is like another slot's is refused at the first try. */
  async function checkedName() {
    const marked = new Set([...slots, ...Object.values(drafts.marks).flat()].map((slot) => slot.name));
    const { label, meant } = await get("names", { name: name.value, of: "slot", marked: [...marked] });
    if (!meant || warnedOf === label) return label;
    warnedOf = label;
    throw new Error(`Did you mean the slot ${meant}? If ${label} is another one, press again.`);
  }

  async function add() {
    const span = selection ?? typedSpan();
    if (!span) throw new Error("Select words in the text, or type them exactly as they stand there.");
    if (!name.value.trim()) throw new Error("Give the slot a name, such as city.");
    const slot = { name: await checkedName(), ...span };
    slots = [...slots.filter((other) => !overlap(other, span)), slot];
    selection = null;
    words.value = name.value = "";
    draw();
  }

  const addAnother = async () => {
    try {
      await add();
      fill(problem);
      words.focus();
    } catch (error) {
      fill(problem, error.message);
    }
  };
  const advice = h("small.muted", `Mark every slot in this text. The model learns that the other words are none. A new slot needs at least ${app.state.enough_marks} marks, with different values.`);
  const body = [shown, list, h("div.row", field("Words", words), field("Slot name", name), button("Add", addAnother)), advice, problem];
  onSelection(shown, text, choose);
  draw();
  if (selection) words.value = cut(selection);
  return ask("Mark slots", body, "Save", async () => {
    if (words.value.trim() || name.value.trim()) await add();
    await save(slots);
  });
}
