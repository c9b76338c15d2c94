// The dialog that starts a grow. It names what will be learnt.

import { app, change } from "./api.js";
import { ask } from "./dialog.js";
import { counted, fill, h, named, number, table } from "./dom.js";
import { leastConfidence } from "./gate.js";
import { done } from "./toast.js";

const LISTED = 8;

/** Open the dialog. With `min_confidence`, the grow also changes that setting. */
export function askToGrow(min_confidence) {
  const summary = h("div");
  const selfTrain = h("input", { type: "checkbox", checked: app.state.self_train });
  let shown;

  function draw() {
    const { release, waiting, waiting_classes, pending } = app.state;
    const isNew = ([label]) => waiting_classes.includes(label);
    const listed = [...waiting.filter(isNew), ...waiting.filter((item) => !isNew(item)).slice(0, LISTED)];
    const rows = listed.map((item) => [[named(item[0]), isNew(item) && h("span.chip.good", "new class")], number(item[1])]);
    shown = { live: release, new_classes: waiting_classes };
    fill(
      summary,
      h("p", `${pending ? `The next release learns ${counted(pending, "example")}.` : "No example is waiting."} Release ${release} keeps answering until the new one passes the gate.`),
      min_confidence !== undefined && h("p.warn.notice", leastConfidence(min_confidence)),
      rows.length > 0 && table(["Class", ">Examples"], rows),
      waiting.length > listed.length && h("p.muted", `It also adds to ${counted(waiting.length - listed.length, "other class")}.`),
    );
  }

  draw();
  const option = h("label.check", selfTrain, h("span", h("strong", "Self-train"), h("small.muted", "Also learn from the inbox's unlabelled inputs, under the model's own labels. It takes several times as long.")));
  const dialog = ask("Grow", [summary, option], "Grow", async () => {
    try {
      await change("grow", { ...shown, self_train: selfTrain.checked, min_confidence });
      done(null); // what it is learning can no longer be undone
    } catch (error) {
      throw (draw(), error);
    }
  });
  dialog.querySelector(".primary").focus();
}
