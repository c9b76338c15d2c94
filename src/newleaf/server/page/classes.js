// The live release's classes with how well each does, and adding examples by hand.

import { action, app, decide, get, loader } from "./api.js";
import { ask } from "./dialog.js";
import { asDataUrl, button, classLink, counted, field, fill, h, heading, labelled, meter, number, percent, table } from "./dom.js";
import { drafts, keeping } from "./drafts.js";
import { nameField } from "./names.js";
import { done } from "./toast.js";

const PAGE = 100;
const ORDERS = {
  "By name": () => 0,
  "Weakest first": (a, b) => (a.recall ?? 2) - (b.recall ?? 2),
  "Smallest first": (a, b) => a.examples - b.examples,
  "Largest first": (a, b) => b.examples - a.examples,
};
const MEANING = "On examples held out of training, recall is how many of a class's inputs are answered with its name, unknown how many get no class, and precision how many of those that it takes belong to it.";

export function classesView() {
  const restart = () => ((shown = PAGE), draw());
  const filter = keeping("class filter", h("input", { type: "search", placeholder: "Find a class", "aria-label": "Find a class", oninput: restart }));
  const order = keeping("class order", h("select", { "aria-label": "Order", onchange: restart }, Object.keys(ORDERS).map((text) => h("option", text))));
  const body = h("div"), waiting = h("div"), more = button("Show more", () => ((shown += PAGE), draw()));
  let scores, release, shown = PAGE;

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const found = (scores ?? app.state.classes.map((label) => ({ label }))).filter(({ label }) => labelled(label).toLowerCase().includes(wanted));
    const row = ({ label, examples, recall, unknown, precision }) => [classLink(label), scores ? number(examples) : "…", scores && meter(recall), scores && percent(unknown), scores && meter(precision)];
    const rows = found.sort(ORDERS[order.value]).slice(0, shown).map(row);
    fill(body, rows.length ? table(["Class", ">Examples", ">Recall", "~Unknown", "~Precision"], rows) : h("p.muted", "No class has that in its name."));
    more.hidden = found.length <= shown;
  }

  const load = loader(() => get("classes"), (reply) => ((scores = reply), draw()));

  function update(changed) {
    if (!changed) return;
    const links = app.state.waiting_classes.map((label, place) => [place > 0 && ", ", classLink(label)]);
    fill(waiting, links.length > 0 && h("p.good.notice", "New with the next grow: ", links));
    if (release !== app.state.release) (scores = null), draw();
    if (!scores) load();
    release = app.state.release;
  }

  const top = h("div.row.spread", heading("Classes"), button("Add a class…", () => addExamples()));
  const element = h("section.card.narrow", top, h("p.muted", `Open a class to see and change its examples. ${MEANING}`), h("div.row.search", filter, order), waiting, body, more);
  return { element, update, onKey: (event) => event.key === "/" && filter.select() };
}

/** Queue examples, given as {texts} or {images}, of the class {label, new}. */
export async function queueExamples(wanted, inputs, afterUndo) {
  const { id, size, label, version } = await decide("teach", { ...wanted, ...inputs });
  const undo = action(async () => (await decide(`candidates/${id}/withdraw`, { expect: version }), afterUndo?.()));
  done(`Queued ${counted(size, "example")} of ${labelled(label)} for the next grow.`, undo);
}

/** Open the dialog that adds examples to `label` or, with none, to a new class. What is typed stays until it is added. */
export function addExamples(label, changed) {
  const { images } = app.state, key = `examples of ${JSON.stringify(label)}`, isNew = label === undefined;
  const name = nameField("Class", { value: isNew ? "" : labelled(label) });
  const given = images ? h("input", { type: "file", accept: "image/*", multiple: true, required: true }) : keeping(key, h("textarea", { rows: 8, required: true }));
  const advice = h("small.muted", "Five can do for a class, and twenty varied ones do better.");
  const body = [isNew && [name.field, name.hint], field(images ? "Example pictures" : "Examples, one on each line", given), advice];
  if (isNew) keeping("new class", name.box);
  ask(isNew ? "Add a class" : `Add to ${labelled(label)}`, body, "Add", async () => {
    const wanted = isNew ? await name.resolve() : { label, new: false };
    const inputs = images ? { images: await Promise.all([...given.files].map(asDataUrl)) } : { texts: given.value.split("\n").filter((line) => line.trim()) };
    await queueExamples(wanted, inputs, () => ((drafts.typed[key] = images ? "" : given.value), changed?.()));
    delete drafts.typed[key];
    if (isNew) delete drafts.typed["new class"];
    changed?.();
  });
}
