// Teach: one input at a time, and one key for each answer.

import { action, allClasses, app, get, loader } from "./api.js";
import { ask } from "./dialog.js";
import { bar, button, empty, fill, h, heading, interval, loading, named, number, rounded } from "./dom.js";
import { drafts, keeping } from "./drafts.js";
import { emptyInbox } from "./inbox.js";
import { OUT_OF_SCOPE, giveLabels, setAsideNotice } from "./labelling.js";
import { nameField } from "./names.js";
import { enlarge, enlarger, picture } from "./pictures.js";
import { markableDraft } from "./rows.js";
import { problem } from "./toast.js";

export const ENOUGH_LABELS = 100;
const FEW_LABELS = 50, RECENT = 5, NEW_OFFERED = 2, MOST_PASSED = 2000, STALE = 409;
const answered = []; // {question, label, undo}, where a skip has no label
let current, upcoming = []; // they outlast a visit to another section

export function teachView() {
  const card = h("div", loading("Choosing the inputs whose labels would help most…"));
  const progress = h("div"), recent = h("div"), aside = h("div");
  let keys = {}, learnt, release, isBusy = false, isExhausted = false, dealing, dealtAt, scoredAfter;

  /** Fetch the next questions. The server reserves them for this tab, so that two reviewers get different ones. */
  const deal = loader(
    () => get("questions", { reviewer: drafts.reviewer, holding: current?.id, passed: drafts.passed }),
    (questions) => {
      const seen = new Set([current?.id, ...drafts.passed, ...answered.map(({ question }) => question.id)]);
      upcoming = questions.filter((question) => !seen.has(question.id));
      if (current) return;
      isExhausted = !(current = upcoming.shift());
      if (current || !questions.length) draw();
      // An answer that was taken back elsewhere is asked for again.
      else answered.length = 0, deal();
    },
  );

  function next() {
    current = upcoming.shift();
    draw();
    deal();
  }

  /** Wrap a handler so that only one runs at a time, and a key never answers a question that is not on the screen yet. */
  const step = (work) => async () => {
    if (isBusy) return;
    isBusy = true;
    card.ariaBusy = "true";
    await action(work)();
    isBusy = false;
    card.ariaBusy = null;
  };

  async function answer(question, wanted) {
    try {
      answered.push({ question, label: wanted.label, undo: await giveLabels([question], wanted, true) });
    } catch (error) {
      const classIsGone = wanted.new === false && wanted.label !== null && !allClasses().includes(wanted.label);
      if (error.status !== STALE || classIsGone) throw error;
      problem(error.message);
    }
    next();
  }

  function skip() {
    drafts.passed = [...drafts.passed, current.id].slice(-MOST_PASSED);
    answered.push({ question: current });
    next();
  }

  const undo = step(async () => {
    const last = answered.at(-1);
    if (!last) return;
    await last.undo?.().catch((error) => {
      if (error.status === STALE) answered.pop(), drawRecent();
      throw error;
    });
    answered.pop();
    drafts.passed = drafts.passed.filter((id) => id !== last.question.id);
    if (current) upcoming.unshift(current);
    current = last.question;
    draw();
  });

  function askName(question, isNew) {
    const name = nameField(isNew ? "Its name" : "Class, or any part of its name", { expectsKnown: () => !isNew, completes: !isNew });
    const key = `class of ${question.id}`;
    keeping(key, name.box);
    ask(isNew ? "A new class" : "Another class", [!question.image && h("p.text.quoted", question.name), name.field, name.hint], "Label", async () => {
      await answer(question, await name.resolve());
      delete drafts.typed[key];
    }).addEventListener("close", () => card.querySelector(".question")?.focus());
  }

  function draw() {
    drawRecent();
    keys = { u: undo };
    if (!current) return fill(card, isExhausted ? nothingLeft(deal) : loading("Choosing more…"));
    const question = current, text = !question.image && markableDraft(question, ".large");
    const option = (key, content, work, kind = "") => {
      keys[key] = work;
      return h(`button.option${kind}`, { type: "button", onclick: work, "aria-keyshortcuts": key }, h("kbd", { "aria-hidden": "true" }, key), content);
    };
    // The release cannot guess a class that waits for a grow, so the latest of those are offered too.
    const guesses = [question.guess, ...question.others].filter(Boolean), { waiting_classes } = app.state;
    const latest = [...answered.map(({ label }) => label).reverse(), ...waiting_classes].filter((label) => waiting_classes.includes(label));
    const offered = [...new Set([...guesses, ...latest])].slice(0, guesses.length + NEW_OFFERED);
    const remark = (label, place) => (place === 0 ? `${rounded(question.confidence)} sure` : !guesses.includes(label) && "new with the next grow");
    const guess = (label, place) =>
      option(`${place + 1}`, [named(label), h("small", remark(label, place))], step(() => answer(question, { label, new: false })), place ? "" : ".first");
    const shown = h("div.question", { tabindex: -1 }, text ? text.element : h("figure", picture(question, true), enlarger(question)));
    const hadFocus = card.contains(document.activeElement) || document.activeElement.matches("body, h1");
    fill(
      card,
      h("p.muted", "Which class is this?", h("span.keys", " Press its key, or Enter for the first.")),
      shown,
      h("p.muted", `Release ${question.release} answers ${question.answer ?? "unknown"}. Why it asks: ${question.why}.`),
      h("div.options", offered.map(guess)),
      h(
        "div.options.others",
        option("o", "Out of scope", step(() => answer(question, OUT_OF_SCOPE))),
        option("c", "Another class…", () => isBusy || askName(question, false)),
        option("n", "New class…", () => isBusy || askName(question, true)),
        text ? option("m", "Mark slots…", () => isBusy || text.edit()) : option("e", "Enlarge", () => enlarge(question)),
        option("s", "Skip", step(skip)),
      ),
    );
    keys.Enter = keys[1];
    if (hadFocus) shown.focus({ preventScroll: true });
  }

  function drawRecent() {
    const item = ({ question, label }) => h("li", h("span.text", question.name), label === undefined ? h("span.chip", "skipped") : h("span.chip.good", named(label)));
    const undoing = h("button.link", { type: "button", onclick: undo, "aria-keyshortcuts": "u" }, h("kbd", { "aria-hidden": "true" }, "u"), "Undo");
    fill(recent, answered.length > 0 && h("section.card", h("div.row.spread", h("h2", "Just now"), undoing), h("ul.recent", answered.slice(-RECENT).reverse().map(item))));
  }

  const loadScores = loader(() => get("teaching"), (reply) => (fill(aside, setAsideNotice((learnt = reply).set_aside)), fill(progress, gains(learnt))));

  function update(changed) {
    const { inbox, version, pending, job } = app.state;
    if (learnt && changed) fill(progress, gains(learnt));
    const jobHasEnded = job?.result?.release && scoredAfter !== (scoredAfter = job.id);
    if (release !== app.state.release || jobHasEnded || (changed && (!learnt || learnt.set_aside.length || !pending))) loadScores();
    if (release !== app.state.release || (!current && (changed || dealtAt !== `${inbox} ${version}`))) dealing ??= deal().finally(() => (dealing = null));
    [release, dealtAt] = [app.state.release, `${inbox} ${version}`];
  }

  function onKey(event) {
    if (!Object.hasOwn(keys, event.key) || (event.key === "Enter" && event.target.matches("a, button"))) return false;
    if (!event.repeat) keys[event.key]();
  }

  if (current?.release !== app.state.release && !drafts.marks[current?.id]) current = undefined;
  if (current) draw();
  const main = h("section.card", heading("Teach"), card);
  return { element: h("div.teach", main, h("div.stack.wide-gaps", aside, h("section.card", h("h2", "Labels of traffic"), progress), recent)), update, onKey };
}

function nothingLeft(deal) {
  if (!app.state.inbox) return emptyInbox();
  const again = drafts.passed.length > 0 && button(`Ask the ${number(drafts.passed.length)} skipped again`, () => ((drafts.passed = []), deal()));
  return empty("Nothing left to label", h("p", "Every input of the inbox has a label, or was skipped."), again);
}

/** Show how many labels have been given, and how much they have improved the answers. */
function gains({ labels, gain, on_traffic, needed }) {
  const { taught } = app.state, total = labels + taught;
  const figure = (text, right) => [h("span", text), bar(right / gain.inputs), h("strong", `${number(right)} of ${number(gain.inputs)}`)];
  return [
    h("p.figure", h("strong", number(total)), " given"),
    bar(total / ENOUGH_LABELS),
    h("p.muted", `${number(labels)} learnt, and ${number(taught)} waiting for a grow. About ${ENOUGH_LABELS} do most of the work.`),
    h("h2", "What they have bought"),
    gain && [
      h("div.compare", figure(`Release ${gain.release}`, gain.before), figure("Now", gain.after)),
      h("p.muted", `Labelled inputs that are answered right, each by a model that had not seen it.${gain.inputs < FEW_LABELS ? " With so few, a small change is chance." : ""}`),
    ],
    on_traffic
      ? h("p", `On the whole inbox, about ${rounded(on_traffic.answered_right.value)} is answered right (${interval(on_traffic.answered_right)}).`)
      : h("p.muted", total >= needed ? "Grow, to learn them and to measure the model by them." : `That can be measured once a grow has learnt ${needed}.`),
  ];
}
