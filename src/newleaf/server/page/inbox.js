// The inbox: the list of candidates, the one that is open, and the map.

import { action, app, change, get } from "./api.js";
import { candidateView } from "./candidate.js";
import { button, counted, empty, fill, h, labelled, number, percent, toast } from "./dom.js";
import { mapView } from "./map.js";

const FATES = { waiting: "waits for the next grow", live: "in the live release", "set aside": "set aside", dismissed: "dismissed" };
let lookedAt = 0; // the size of the inbox when this page last looked unasked

export function inboxView() {
  const summary = h("p.muted");
  const look = h("button", { onclick: action(() => ((asked = true), change("discover"))) });
  const list = h("nav.list", { "aria-label": "Candidates" });
  const content = h("div");
  const stale = h("p.warn.notice", { hidden: true }, "This candidate has changed. ", button("Show it anew", action(() => ((shown = null), showMiddle())), ".link"));
  const middle = h("section.card", stale, content);
  const map = mapView();
  const element = h("div.inbox", h("aside", h("div.stack", summary, look), list), middle, map.element);
  let candidates = [], current, shown, drawn, asked = false;
  const open = () => candidates.filter((own) => own.state === "open");

  async function update(changed) {
    const { inbox, unsurveyed, unknown_share, job } = app.state;
    const share = unknown_share != null && ` Lately, ${percent(unknown_share)} of requests are unknown.`;
    fill(summary, `${counted(inbox, "input")} in the inbox.`, share);
    look.textContent = unsurveyed ? `Look through ${number(unsurveyed)} new` : "Look for candidates";
    look.disabled = !inbox || Boolean(job?.running);
    if (changed) {
      candidates = await get("candidates");
      current = candidates.find((own) => own.id === view.detail) ?? open().find((own) => own.id === current?.id) ?? open()[0];
      const atRest = view.element.isConnected && location.hash.slice(1).replace("inbox", "") === "";
      if (current && atRest) history.replaceState(null, "", `#inbox/${(view.detail = current.id)}`);
      showList();
    }
    await showMiddle();
    map.update(current?.id, open());
    // With nothing on screen to disturb, new traffic is looked through unasked.
    if (!open().length && !job?.running && unsurveyed >= Math.max(5, inbox / 10) && inbox !== lookedAt) {
      lookedAt = inbox;
      change("discover").catch(() => {});
    }
  }

  function showList() {
    const hadFocus = list.contains(document.activeElement);
    const link = (own) => {
      const kind = own.origin === "feedback" ? "corrections" : `${own.score != null && own.score < 0.7 ? "perhaps " : ""}${own.is_new ? "a new class" : "more of a class"}`;
      const name = ["open", "dismissed"].includes(own.state) ? own.name : labelled(own.label);
      const attributes = { href: `#inbox/${own.id}`, "aria-current": own === current && "true" };
      return h("a", attributes, h("strong", name), h("span.count", number(own.size)), h("small", FATES[own.state] ?? [kind, own.trend === "rising" && h("span.rising", " · rising")]));
    };
    const decided = candidates.filter((own) => own.state !== "open").sort((a, b) => b.id.slice(1) - a.id.slice(1));
    fill(list, open().length > 0 && h("h3", "To review"), open().map(link), decided.length > 0 && h("h3", "Decided"), decided.map(link));
    if (hadFocus) list.querySelector("[aria-current]")?.focus();
  }

  // Only this person's own change redraws it, so that a poll never takes the caret or a selection away.
  async function showMiddle() {
    const { inbox, pending, recording, job } = app.state;
    const version = JSON.stringify(current ? [current.id, current.state] : [inbox, pending, recording, job?.running]);
    const resized = version === shown && current?.size !== drawn.size, byThisPage = app.changes !== drawn?.changes;
    stale.hidden = !resized || byThisPage;
    drawn = { size: stale.hidden ? current?.size : drawn.size, changes: app.changes };
    if (version === shown && !(resized && byThisPage)) return;
    shown = version;
    try {
      const built = current ? await candidateView(current, open) : nothingToReview();
      if (shown !== version) return;
      const hadFocus = middle.contains(document.activeElement);
      fill(content, built);
      if (hadFocus) middle.querySelector("h1")?.focus();
    } catch (error) {
      shown = null;
      throw error;
    }
  }

  function onKey(event) {
    const step = { j: 1, k: -1 }[event.key];
    const next = step && open()[open().indexOf(current) + step];
    if (next) location.hash = `inbox/${next.id}`;
    if (event.key === "n") (event.preventDefault(), middle.querySelector("input[list]")?.select());
  }

  function looked() {
    const found = open().length;
    if (asked) toast(found ? `There ${found === 1 ? "is" : "are"} ${counted(found, "candidate")} to review.` : "No group stands out yet.");
    asked = false;
  }

  const view = { element, update, onKey, looked };
  return view;
}

function nothingToReview() {
  const { inbox, pending, recording, job, project_argument, inbox_days } = app.state;
  const notRecording =
    recording === "files"
      ? h("p", "This server records to files. ", h("code", "newleaf discover"), " reads them into the inbox.")
      : !recording && [
          h("p", "This server is not keeping the requests that it cannot answer. To collect them here, start it with:"),
          h("pre", `newleaf serve ${project_argument} --record`),
        ];
  if (job?.running && job.command === "discover") return empty("Looking through the inbox…");
  if (pending) return empty("All reviewed", h("p", `${counted(pending, "example")} can be learnt. Press Grow, at the top right.`));
  if (inbox) {
    const waiting = `A candidate appears once five or more inputs are alike. The inbox holds ${number(inbox)} so far.`;
    return empty("No candidates yet", h("p", waiting), notRecording);
  }
  const kept = `Requests that the model is unsure of will gather here, and are kept for ${counted(inbox_days, "day")}.`;
  return empty("The inbox is empty", notRecording || h("p", kept));
}
