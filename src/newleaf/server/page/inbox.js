// The inbox: search it by words or by meaning, select inputs, and label them.

import { app } from "./api.js";
import { button, counted, debounced, empty, fill, h, heading, labelled, named, rounded } from "./dom.js";
import { drafts, keeping } from "./drafts.js";
import { labellingList } from "./labelling.js";

export function inboxView() {
  const { images } = app.state;
  const search = () => ((like = null), list.reload());
  const what = images ? "Search the files' names" : "Search the inbox";
  const box = keeping("search", h("input", { type: "search", maxlength: 2000, placeholder: what, "aria-label": what, oninput: debounced(search, 250) }));
  const by = keeping("search by", h("select", { "aria-label": "Search by", hidden: images, onchange: search }, h("option", { value: "words" }, "By words"), h("option", { value: "meaning" }, "By meaning")));
  const among = keeping("search among", h("select", { "aria-label": "Show", onchange: () => ((drafts.selected.inbox = {}), app.show("#inbox")) }, h("option", { value: "unlabelled" }, "Unlabelled"), h("option", { value: "waiting" }, "Waiting for a grow")));
  const note = h("div", { role: "status" });
  let like, unread, release, size;

  const similar = (row) => h("button.link.on-hover", { type: "button", "aria-label": `Find inputs like ${row.name}`, onclick: () => ((like = row), scrollTo(0, 0), list.reload()) }, "Similar");
  const answer = (row) => h(row.answer ? "span.chip" : "span.chip.warn", { title: "The live release's answer" }, row.answer ? [named(row.answer), ` ${rounded(row.confidence)}`] : "unknown");
  const list = labellingList({
    key: "inbox",
    path: "search",
    query: () => ({ words: box.value, by_meaning: by.value === "meaning", like: like?.id, waiting: among.value === "waiting" }),
    details: (row) => [similar(row), row.is_waiting ? waitingChip(row) : answer(row)],
    nothing: () => (!app.state.inbox && !app.state.pending ? emptyInbox() : empty("Nothing found", h("p", nothingFound()))),
    drawn(reply) {
      [unread, release, size] = [reply.unread, app.state.release, reply.total];
      const likeThat = like && h("p.good.notice", `The most like ${like.name} come first. `, button("Clear", search, ".link"));
      fill(note, likeThat, unread > 0 && h("p.warn.notice", `${counted(unread, "input")} not read yet. The order may still change.`));
    },
  });
  const nothingFound = () => (box.value.trim() ? `No input has those words.${images ? "" : " Try searching by meaning."}` : among.value === "waiting" ? "No label waits for a grow." : "Every input has a label.");

  let loading;
  function update() {
    const isOutdated = unread > 0 || release !== app.state.release || (size === 0 && app.state.inbox > 0 && !box.value);
    if (release === undefined || (isOutdated && !list.isInUse())) loading ??= list.reload().finally(() => (loading = null));
  }

  const form = h("form.row.search", { role: "search", onsubmit: (event) => (event.preventDefault(), search()) }, box, by, among);
  const about = h("p.muted", "The requests that the project has kept, the commonest first. Select some to label them.");
  return { element: h("section.card.narrow", heading("Inbox"), about, form, note, list.element), update, onKey: list.keysWith(box) };
}

export function waitingChip(row, text = labelled(row.label)) {
  return row.waits_in ? h("a.chip.good", { href: `#candidates/${row.waits_in}` }, `${text}, in ${row.waits_in}`) : h("span.chip.good", text);
}

/** How traffic gets into the inbox, if this server is not putting it there. */
export function howToRecord() {
  const { recording, project_argument } = app.state;
  if (recording === "files") return h("p", "This server records to files. ", h("code", "newleaf discover"), " reads them into the inbox.");
  return !recording && [h("p", "This server is not keeping the requests that it is unsure of. To collect them here, start it with:"), h("pre", `newleaf serve ${project_argument} --record`)];
}

export function emptyInbox() {
  return empty("The inbox is empty", howToRecord() || h("p", `Requests that the model is unsure of will gather here, and are kept for ${counted(app.state.inbox_days, "day")}.`));
}
