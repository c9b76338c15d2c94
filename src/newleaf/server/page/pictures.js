// The project's pictures. An <img> cannot send the token, so each is fetched.

import { request } from "./api.js";
import { showDialog } from "./dialog.js";
import { button, h } from "./dom.js";

export function picture({ image: digest, name }, whole = false) {
  const image = h("img", { alt: name, onload: () => URL.revokeObjectURL(image.src) });
  request(`images/${digest}${whole ? "?whole=true" : ""}`)
    .then(async (reply) => (image.src = URL.createObjectURL(await reply.blob())))
    .catch(() => (image.alt = `${name} could not be loaded`));
  return image;
}

export function enlarge(row) {
  const dialog = showDialog(row.name, h("figure.enlarged", picture(row, true), h("figcaption.row.spread", h("span.text", row.name), button("Close", () => dialog.close()))));
}

export const enlarger = (row) => h("button.enlarge", { type: "button", title: "Enlarge", "aria-label": `Enlarge ${row.name}`, onclick: () => enlarge(row) }, "⤢");
