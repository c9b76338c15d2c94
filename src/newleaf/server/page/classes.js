// The live release's classes: how well each does, and adding, renaming, merging and removing them.

import { action, app, asDataUrl, change, get } from "./api.js";
import { ask, button, chooser, counted, field, fill, h, labelFrom, labelled, meter, nameBox, number, percent, table, toast } from "./dom.js";

export function classesView() {
  const filter = h("input", { type: "search", placeholder: "Find a class", "aria-label": "Find a class", oninput: () => draw() });
  const body = h("div", h("p.muted", "Scoring the classes…"));
  const meaning = "On examples held out of training: recall is how many of a class's inputs are answered with its name, unknown how many get no class, and precision how many of those it takes are its own.";
  const element = h("section.card.narrow", h("div.row.spread", h("h1", "Classes"), h("div.row", filter, button("Add a class…", add))), h("p.muted", meaning), body);
  let classes = [], release;

  function draw() {
    const shown = classes.filter((own) => labelled(own.label).toLowerCase().includes(filter.value.trim().toLowerCase()));
    const tool = (verb, label, work) => h("button.link", { "aria-label": `${verb} ${label}`, onclick: () => work(label) }, verb);
    const rows = shown.map(({ label, examples, recall, unknown, precision }) => [
      label === null ? h("em", "out of scope") : h("strong", label),
      number(examples),
      meter(recall),
      percent(unknown),
      meter(precision),
      label !== null && [tool("Rename", label, rename), tool("Merge", label, merge), tool("Remove", label, remove)],
    ]);
    const waiting = app.state.waiting_classes.filter((label) => !app.state.classes.includes(label));
    fill(body, waiting.length > 0 && h("p.good.notice", `New with the next grow: ${waiting.join(", ")}`), rows.length ? table(["Class", ">Examples", ">Recall", ">Unknown", ">Precision", ">"], rows) : h("p.muted", "No class has that in its name."));
  }

  async function update(changed) {
    if (release === app.state.release) return changed && draw();
    const wanted = app.state.release;
    classes = await get("classes");
    release = wanted;
    draw();
  }

  return { element, update };
}

/** Queue examples of one class, given as {texts} or {images}. */
export async function teach(label, inputs) {
  const { id, size } = await change("teach", { label, ...inputs });
  toast(`Queued ${counted(size, "example")} of ${labelled(label)}. Press Grow to learn.`, { undo: action(() => change(`candidates/${id}/withdraw`)) });
}

function add() {
  const name = nameBox("classes"), { images } = app.state;
  const given = images ? h("input", { type: "file", accept: "image/*", multiple: true, required: true }) : h("textarea", { rows: 8, required: true });
  const body = [field("Class", name), field(images ? "Example pictures" : "Examples, one on each line", given), h("small.muted", "Five can do; twenty varied ones do better.")];
  ask("Add a class", body, "Add", async () => {
    const inputs = images ? { images: await Promise.all([...given.files].map(asDataUrl)) } : { texts: given.value.split("\n").filter((line) => line.trim()) };
    await teach(labelFrom(name.value), inputs);
  });
}

function rename(label) {
  const name = nameBox(null, { value: label });
  ask(`Rename ${label}`, field("New name", name), "Rename", () => {
    if (app.state.classes.includes(name.value.trim())) throw new Error("A class has that name already. To join the two, use Merge.");
    return change("classes/rename", { label, to: name.value.trim() });
  });
}

function merge(label) {
  const into = chooser(app.state.classes.filter((own) => own !== label).map((own) => [own, own]));
  ask(`Merge ${label}`, [field("Its examples join", into), h("p", "This makes a new release, which goes live if the gate passes.")], "Merge", () => change("classes/merge", { label, to: into.value }));
}

function remove(label) {
  const body = h("p", "This makes a new release without it, which goes live if the gate passes. Rolling back brings it back.");
  ask(`Remove ${label}`, body, "Remove", () => change("classes/remove", { label }), ".danger");
}
