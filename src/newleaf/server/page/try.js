// A box in which to try an input, and to correct the answer.

import { action, app, asDataUrl, get } from "./api.js";
import { teach } from "./classes.js";
import { button, field, fill, h, labelFrom, meter, nameBox, table } from "./dom.js";
import { markedText } from "./slots.js";

export function tryView() {
  const { images } = app.state;
  const box = images ? h("input", { type: "file", accept: "image/*", required: true, onchange: () => form.requestSubmit() }) : h("input", { required: true, dir: "auto", autocomplete: "off" });
  const result = h("div", { "aria-live": "polite" });
  const onsubmit = action(async () => {
    fill(result);
    const sent = images ? await asDataUrl(box.files[0]) : box.value;
    const answer = await get("try", images ? { image: sent } : { text: sent });
    const shown = images ? h("img.preview", { src: URL.createObjectURL(box.files[0]), alt: box.files[0].name }) : h("p.text.large", { dir: "auto" }, markedText(sent, answer.slots));
    fill(result, describe(answer, shown, images ? { images: [sent] } : { texts: [sent] }));
  });
  const form = h("form.row", { onsubmit }, field(images ? "A picture" : "A text", box), h("button.primary", "Ask"));
  const element = h("section.card.narrow", h("h1", "Try it"), h("p.muted", "The live release answers. What you try here is not recorded."), form, result);
  requestAnimationFrame(() => box.focus());
  return { element, update() {} };
}

function describe(answer, shown, inputs) {
  const right = nameBox("classes");
  const meaning = answer.label === null ? "It fits no class well enough. The best guesses are below." : `Answered by release ${answer.release}.`;
  return [
    h(answer.label === null ? "div.verdict.warn" : "div.verdict.good", h("h2", answer.label ?? "Unknown"), h("p", meaning)),
    shown,
    table(["Class", ">Confidence"], answer.ranking.slice(0, 5).map((guess) => [guess.label, meter(guess.confidence)])),
    h(
      "form.row.decide",
      { onsubmit: action(() => teach(labelFrom(right.value), inputs)) },
      field("Wrong? The right class is", right),
      h("button", "Teach"),
      button("Out of scope", action(() => teach(null, inputs))),
    ),
  ];
}
