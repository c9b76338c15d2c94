// One class: its examples, with the likely wrong labels first, and renaming, merging and removing it.

import { action, allClasses, app, change } from "./api.js";
import { addExamples } from "./classes.js";
import { ask } from "./dialog.js";
import { button, chooser, counted, debounced, empty, field, fill, h, heading, labelled, named } from "./dom.js";
import { keeping } from "./drafts.js";
import { waitingChip } from "./inbox.js";
import { labellingList } from "./labelling.js";
import { nameField } from "./names.js";

const GATED = "This makes a new release, which goes live if the gate passes.";

export function examplesView(label) {
  const key = `class ${JSON.stringify(label)}`;
  const box = keeping(key, h("input", { type: "search", maxlength: 2000, placeholder: "Search its examples", "aria-label": "Search its examples", oninput: debounced(() => list.reload(), 200) }));
  const note = h("div", { role: "status" }), tools = h("div.row");
  let release, checking, loading;

  function details(row) {
    if (row.is_waiting) return waitingChip(row, !row.is_learnt ? "new with the next grow" : row.label === label ? "changes with the next grow" : `moves to ${labelled(row.label)}`);
    return [row.doubt && h("span.chip.warn", "looks like ", named(row.doubt.label)), !row.reviewed && h("span.chip", "machine's label")];
  }

  const list = labellingList({
    key,
    path: "examples",
    query: () => ({ label, words: box.value }),
    savesMarks: true,
    details,
    tools: (rows) => rows.some((row) => row.is_learnt) && button("Delete…", () => remove(rows)),
    nothing: () => empty(box.value.trim() ? "No example has those words" : "No examples", !box.value.trim() && h("p", whyEmpty(label))),
    drawn(reply) {
      [release, checking] = [app.state.release, reply.checking];
      const found = reply.doubtful > 0 && h("p.warn.notice", `${counted(reply.doubtful, "label")} may be wrong, and ${reply.doubtful === 1 ? "comes" : "come"} first.`);
      fill(note, found || (reply.total > 0 && h("p.muted", checking ? "Checking for wrong labels…" : "No label here looks wrong.")));
      const isLive = app.state.classes.includes(label);
      fill(tools, button("Add examples…", () => addExamples(label, list.reload)), isLive && [button("Rename…", () => rename(label)), button("Merge…", () => merge(label)), button("Remove…", () => removeClass(label))]);
    },
  });

  function remove(rows) {
    const live = release, expect = Object.fromEntries(rows.map((row) => [row.id, row.version]));
    const body = h("p", `${GATED} Earlier releases keep the examples, so rolling back brings them back.`);
    ask(`Delete ${counted(rows.length, "example")}`, body, "Delete", async () => (await change("examples/delete", { live, expect }), list.untick(rows)), ".danger");
  }

  // When the check ends, the list is put in its new order only if nobody is working in it.
  function update() {
    const hasNewOrder = checking && !app.state.checking;
    if (release !== app.state.release || (hasNewOrder && !list.isInUse() && !list.element.matches(":hover"))) loading ??= list.reload().finally(() => (loading = null));
    else if (hasNewOrder && !note.querySelector("button")) fill(note, h("p.muted", "The check has ended. ", button("Show likely wrong labels first", action(list.reload), ".link")));
  }

  const top = h("div.row.spread", heading(named(label)), tools);
  return { element: h("section.card.narrow", h("a.back", { href: "#classes" }, "← Classes"), top, h("div.row.search", box), note, list.element), update, onKey: list.keysWith(box) };
}

function whyEmpty(label) {
  if (label === null) return "Inputs that are labelled out of scope teach the model to answer unknown.";
  return allClasses().includes(label) ? "Its examples were erased." : "There is no such class now. It may have been renamed, merged or removed.";
}

function rename(old) {
  const live = app.state.release, name = nameField("New name", { value: old, renaming: old });
  const submit = async () => {
    if (name.box.value === old) throw new Error("That is its name already.");
    await change("classes/rename", { live, old, ...(await name.resolve()) });
  };
  ask(`Rename ${old}`, [name.field, name.hint], "Rename", submit);
}

function merge(old) {
  const live = app.state.release, into = chooser(app.state.classes.filter((label) => label !== old).map((label) => [label, label]));
  ask(`Merge ${old}`, [field("Its examples join", into), h("p", GATED)], "Merge", () => change("classes/merge", { live, old, into: into.value }));
}

function removeClass(old) {
  const live = app.state.release;
  ask(`Remove ${old}`, h("p", `${GATED} Rolling back brings the class back.`), "Remove", () => change("classes/remove", { live, old }), ".danger");
}
