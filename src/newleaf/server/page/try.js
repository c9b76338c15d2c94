// A box in which to try an input, see why it gets its answer, and correct that.

import { action, app, get } from "./api.js";
import { queueExamples } from "./classes.js";
import { asDataUrl, button, classLink, field, fill, h, heading, meter, named, rounded, table } from "./dom.js";
import { keeping } from "./drafts.js";
import { OUT_OF_SCOPE } from "./labelling.js";
import { nameField } from "./names.js";
import { enlarger, picture } from "./pictures.js";
import { markedText } from "./slots.js";

export function tryView() {
  const { images } = app.state;
  const box = images
    ? h("input", { type: "file", accept: "image/*", required: true, onchange: () => form.requestSubmit() })
    : keeping("try", h("input", { required: true, dir: "auto", autocomplete: "off" }));
  const result = h("div", { "aria-live": "polite" });
  const onsubmit = action(async () => {
    fill(result);
    const file = box.files?.[0], sent = images ? await asDataUrl(file) : box.value;
    const answer = await get("try", images ? { image: sent } : { text: sent });
    const shown = images ? h("img.preview", { src: URL.createObjectURL(file), alt: file.name }) : h("p.text.large", { dir: "auto" }, markedText(sent, answer.slots));
    fill(result, verdict(answer), shown, explanation(answer, sent), correction(images ? { images: [sent] } : { texts: [sent] }));
  });
  const form = h("form.row", { onsubmit }, field(images ? "A picture" : "A text", box), h("button.primary", "Ask"));
  const element = h("section.card.narrow", heading("Try it"), h("p.muted", "The live release answers, and says why. What you try here is not recorded."), form, result);
  return { element, update() {}, focus: () => box.focus() };
}

function verdict({ label, release, explanation }) {
  return h(label === null ? "div.verdict.warn" : "div.verdict.good", h("h2", named(label ?? "Unknown")), h("p", explanation.why), h("small", `Answered by release ${release}.`));
}

function explanation({ ranking, slots, images, explanation: { read, words, nearest } }, sent) {
  const example = (name) => (images[name] ? h("figure.thumbnail", picture({ image: images[name], name }), enlarger({ image: images[name], name })) : h("span.text", { dir: "auto" }, name?.slice(0, 300)));
  const resolved = slots.filter((slot) => slot.resolved != null);
  return [
    read && read !== sent && h("p.muted", "It was read as: ", h("span.text", { dir: "auto" }, read.slice(0, 1000))),
    resolved.length > 0 && h("p.chips", resolved.map((slot) => h("span.chip", `${slot.name}: ${JSON.stringify(slot.resolved)}`))),
    words.length > 0 && [h("h2", `What counted most for ${ranking[0].label}`), h("p.chips", words.map((word) => h("span.chip.good", word.text)))],
    ranking.length > 0 && [h("h2", "Best guesses"), table(["Class", ">Confidence"], ranking.slice(0, 5).map((guess) => [classLink(guess.label), meter(guess.confidence)]))],
    nearest.length > 0 && [h("h2", "Nearest examples"), table(["Example", "Class", "~Alike"], nearest.map((near) => [example(near.input), classLink(near.label), rounded(near.similarity)]))],
  ];
}

function correction(inputs) {
  const name = nameField("Wrong? The right class is", { expectsKnown: () => true });
  const buttons = [h("button", "Teach"), button("Out of scope", action(() => queueExamples(OUT_OF_SCOPE, inputs)))];
  return h("form.decide", { onsubmit: action(async () => queueExamples(await name.resolve(), inputs)) }, h("div.row", name.field, buttons), name.hint);
}
