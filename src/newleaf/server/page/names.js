// The one box in which a class's name is typed. The server says what the name stands for.

import { allClasses, app, get } from "./api.js";
import { button, debounced, field, fill, h, labelled } from "./dom.js";

const SUGGESTED = 4;
let boxes = 0;

/**
 * `resolve` gives {label, new}. Where the person must first choose, it shows the choice and throws.
 * While `expectsKnown()`, any new class must be confirmed. With `completes`, part of a name will do if one class has it.
 */
export function nameField(title, { value = "", expectsKnown = () => false, completes = false, renaming } = {}) {
  const hint = h("div.hint", { id: `hint-${++boxes}`, "aria-live": "polite" });
  const attributes = { value, required: true, maxlength: 200, pattern: ".*\\S.*", autocomplete: "off", spellcheck: "false" };
  const box = h("input", { ...attributes, list: !renaming && "classes", "aria-describedby": hint.id });
  let told, confirmed;

  const containing = (typed) => allClasses().filter((label) => label.toLowerCase().replaceAll("_", " ").includes(typed.trim().toLowerCase().replaceAll("_", " ")));
  const needsChoice = (name) => name.typed !== confirmed && (name.kind === "doubtful" || (name.kind === "new" && expectsKnown()));

  async function read(typed) {
    const name = { ...(await get("names", { name: typed, other_than: renaming })), typed };
    const [only, other] = completes && typed !== confirmed && ["new", "doubtful"].includes(name.kind) ? containing(typed) : [];
    return only && !other ? { kind: "known", label: only, typed } : name;
  }

  function tell(name) {
    if (name.typed !== box.value) return;
    const now = [name, confirmed, app.state.release];
    if (JSON.stringify(now) !== JSON.stringify(told)) fill(hint, describe(name));
    told = now;
  }

  function describe(name) {
    if (name.kind === "out of scope") return renaming ? "A class cannot have that name." : "The model learns to answer unknown.";
    if (name.kind === "known" && renaming) return `There is already a class ${name.label}.`;
    if (name.kind === "known") return app.state.classes.includes(name.label) ? `This adds to the class ${name.label}.` : `This adds to ${name.label}, which waits for the next grow.`;
    if (!needsChoice(name)) return renaming ? "That name is free." : `This makes a new class, ${name.label}.`;
    const like = renaming ? [] : [...new Set([...(name.kind === "doubtful" ? [name.meant] : []), ...containing(name.typed)])].slice(0, SUGGESTED);
    const choose = (typed) => () => {
      if (typed === name.typed) confirmed = typed;
      box.value = typed;
      box.dispatchEvent(new Event("input"));
      box.focus();
    };
    const warning = renaming ? `That is easily taken for ${labelled(name.meant)}.` : `There is no class ${name.label}.`;
    const insist = button(renaming ? "Use it anyway" : "Make it a new class", choose(name.typed), ".chip");
    return h("div.choice.warn", h("span", warning), like.map((label) => button(`Use ${labelled(label)}`, choose(labelled(label)), ".chip")), insist);
  }

  async function check() {
    const typed = box.value;
    try {
      if (typed.trim()) return tell(await read(typed));
      fill(hint);
    } catch (error) {
      if (typed === box.value) fill(hint, error.message);
    }
    told = null;
  }

  async function resolve() {
    const before = told?.[0], name = await read(box.value);
    tell(name);
    if (name.typed !== box.value) throw new Error("The name changed while it was being checked. Try again.");
    if (before?.typed === name.typed && before.kind === "known" && name.kind !== "known") throw new Error(`The class ${before.label} is gone since you typed it.`);
    if (needsChoice(name)) throw (hint.querySelector("button").focus(), new Error());
    return { label: name.label, new: name.kind === "new" || name.kind === "doubtful" };
  }

  box.addEventListener("input", debounced(check, 150));
  queueMicrotask(check);
  return { field: field(title, box), box, hint, resolve, check };
}
