// Dialogs.

import { button, fill, h } from "./dom.js";

export function showDialog(title, ...content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Show a form in a dialog, with Cancel and a `verb` button. If `submit` fails, it stays open and shows the cause. */
export function ask(title, body, verb, submit, kind = ".primary") {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(`button${kind}`, verb);
  const onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    try {
      await submit();
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
      confirm.ariaDisabled = null;
    }
  };
  const dialog = showDialog(title, h("form", { onsubmit }, h("h2", title), body, problem, h("div.row.end", button("Cancel", () => dialog.close()), confirm)));
  return dialog;
}
