// Giving labels to single inputs, and the list in which several are found, selected and labelled.

import { action, app, change, get, loader } from "./api.js";
import { button, counted, fill, h, labelled, loading, number } from "./dom.js";
import { drafts, keeping } from "./drafts.js";
import { nameField } from "./names.js";
import { marksOf, rowList } from "./rows.js";
import { spans } from "./slots.js";
import { done } from "./toast.js";

export const OUT_OF_SCOPE = { label: null };

/** Label the rows as `wanted`: {label, new}, perhaps with slots, or {take_back}. Returns a function that undoes it, if anything changed. */
export async function giveLabels(rows, wanted, traffic = false) {
  const changes = rows.map((row) => ({ id: row.id, expect: row.version, label: null, slots: marksOf(row), ...wanted }));
  const undoing = (await change("labels", { changes, traffic })).map((undo) => ({ ...undo, slots: spans(undo.slots), new: true }));
  const marks = Object.fromEntries(rows.filter((row) => drafts.marks[row.id]).map((row) => [row.id, drafts.marks[row.id]]));
  for (const id in marks) delete drafts.marks[id];
  return undoing.length ? async () => (await change("labels", { changes: undoing }), Object.assign(drafts.marks, marks)) : null;
}

/** Offer to restore the labels that a refused or rolled-back release set aside. `aside` is a list of [candidate, count]. */
export function setAsideNotice(aside) {
  const total = aside.reduce((sum, [, count]) => sum + count, 0), live = app.state.release;
  const restore = action(async () => done(`Queued ${counted((await change("restore", { live, candidates: aside.map(([name]) => name) })).size, "example")}.`));
  return total > 0 && h("div.warn.notice.row.spread", h("span", `${counted(total, "label")} from a release that is not live ${total === 1 ? "is" : "are"} set aside.`), button("Use in the next grow", restore));
}

/**
 * A list that is fetched in pages from `path`. Only this person's own steps redraw it, so no row moves under their hand.
 * `tools` gives more buttons for the selected rows, and `drawn` is told each reply.
 */
export function labellingList({ key, path, query, details, drawn, nothing, tools = () => null, savesMarks = false }) {
  const selected = (drafts.selected[key] ??= {});
  const chosen = () => list.rows().filter((row) => row.id in selected);
  const onTick = (rows, ticked) => (rows.forEach((row) => (ticked ? (selected[row.id] = true) : delete selected[row.id])), showSelection());
  const isLocked = (row) => Boolean(row.waits_in);
  const saveMarks = async (row, slots) => {
    const current = list.rows().find((other) => other.id === row.id) ?? row;
    if (savesMarks || current.is_waiting) await apply([current], { label: current.label, new: false, slots }, "Marked its slots");
    else onTick([row], Boolean((drafts.marks[row.id] = slots))), list.showTicks();
  };
  const list = rowList({ isTicked: (row) => row.id in selected, onTick, details, isLocked, saveMarks });
  const name = nameField("Class", { expectsKnown: () => true });
  const count = h("strong"), extra = h("span.row"), status = h("div", { tabindex: -1 }, loading()), more = button("", action(extend));
  const label = (wanted) => apply(chosen(), wanted, `Labelled ${counted(chosen().length, "input")} as ${labelled(wanted.label)}`);
  const takeBack = button("Take back", action(() => apply(chosen().filter((row) => row.is_waiting), { take_back: true }, "Took the change back")));
  const form = h(
    "form.decide.selection",
    { hidden: true, "aria-label": "Label the selected", onsubmit: action(async () => label(await name.resolve())) },
    h("div.row", count, name.field, h("button.primary", "Label"), button("Out of scope", action(() => label(OUT_OF_SCOPE))), takeBack, extra),
    name.hint,
  );
  const tickAll = (ticked) => () => (onTick(list.rows().filter((row) => !isLocked(row)), ticked), list.showTicks());
  const total = h("small.muted");
  const header = h("div.row.tools", { hidden: true }, total, button("Select all shown", tickAll(true), ".link"), button("None", tickAll(false), ".link"));
  let shownQuery, fetched = 0;
  keeping(`${key} class`, name.box);
  more.hidden = true;

  async function apply(rows, wanted, said) {
    const place = list.rows().indexOf(rows[0]);
    try {
      const undo = await giveLabels(rows, wanted);
      if (!("slots" in wanted)) onTick(rows, false);
      done(undo ? `${said}. The next grow learns that.` : "Nothing changed.", undo && action(() => undo().finally(reload)));
    } finally {
      await reload();
      // The form goes with the selection, and the keyboard's place must not go with it.
      const nearest = (list.element.children[place] ?? list.element.lastElementChild)?.querySelector("input:enabled") ?? status;
      if (form.hidden && (form.contains(document.activeElement) || document.activeElement === document.body)) nearest.focus({ preventScroll: true });
    }
  }

  function showSelection() {
    fill(count, `${number(chosen().length)} selected`);
    takeBack.hidden = !chosen().some((row) => row.is_waiting);
    form.hidden = !chosen().length;
    fill(extra, tools(chosen()));
  }

  function showCounts(reply) {
    fill(total, counted(reply.total, savesMarks ? "example" : "input"));
    fill(status, !reply.total && nothing(reply));
    header.hidden = !reply.total;
    Object.assign(more, { textContent: "Show more", hidden: fetched >= reply.total });
    showSelection();
    drawn(reply);
  }

  /** Fetch and draw the rows. A selected row stays in sight under another search, so that nothing unseen is labelled. */
  const load = loader(
    async (asked) => {
      const isSame = JSON.stringify(asked) === JSON.stringify(shownQuery), reply = await get(path, asked);
      for (let page = reply; isSame && page.rows.length && reply.rows.length < Math.min(fetched, reply.total); ) {
        page = await get(path, { ...asked, start: reply.rows.length });
        reply.rows = [...reply.rows, ...page.rows];
      }
      return { ...reply, isSame };
    },
    (reply, asked) => {
      const found = new Set(reply.rows.map((row) => row.id));
      const kept = chosen().filter((row) => !found.has(row.id) && (!reply.isSame || row.isCarried));
      [shownQuery, fetched] = [asked, reply.rows.length];
      list.show([...kept.map((row) => ({ ...row, isCarried: true })), ...reply.rows]);
      showCounts(reply);
    },
  );
  const reload = () => load(query());

  async function extend() {
    const asked = shownQuery, reply = await get(path, { ...asked, start: fetched }), known = new Set(list.rows().map((row) => row.id));
    if (asked !== shownQuery) return;
    fetched += reply.rows.length;
    list.extend(reply.rows.filter((row) => !known.has(row.id)));
    showCounts(reply);
  }

  const isInUse = () => chosen().length > 0 || Boolean(document.querySelector("dialog"));
  const untick = (rows) => (onTick(rows, false), list.showTicks());
  const keysWith = (searchBox) => (event) => (event.key === "/" ? searchBox.select() : event.key === "n" && name.box.select());
  return { element: h("div", header, list.element, status, more, form), reload, isInUse, untick, keysWith };
}
