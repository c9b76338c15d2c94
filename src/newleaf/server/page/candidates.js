// The list of candidates, the one that is open, and the map.

import { action, app, change, get, loader } from "./api.js";
import { candidatePane, titleOf } from "./candidate.js";
import { counted, empty, fill, h, heading, loading, named, number } from "./dom.js";
import { emptyInbox, howToRecord } from "./inbox.js";
import { mapView } from "./map.js";
import { news } from "./toast.js";

const FATES = { waiting: "waits for the next grow", live: "in the live release", "set aside": "set aside", dismissed: "dismissed" };
let lookedAt = 0; // the size of the inbox when this page last started discovery by itself

export function candidatesView(detail) {
  const summary = h("p.muted");
  const look = h("button", { onclick: action(() => ((asked = true), change("discover"))) });
  const list = h("nav.list", { "aria-label": "Candidates" });
  const middle = h("section.card.middle", loading());
  const map = mapView();
  let candidates, pane, shownEmpty, asked = false;
  const open = () => candidates?.filter((candidate) => candidate.state === "open") ?? [];

  /** Open the candidate that the address names. A poll never moves to another one; only the person does. */
  function show(id) {
    const hadFocus = middle.contains(document.activeElement);
    pane = /^c\d+$/.test(id) ? candidatePane(id, open, hadFocus) : null;
    shownEmpty = null;
    fill(middle, pane?.element ?? loading());
    if (!pane) load(); // the list may still hold one that was just decided
    else if (candidates) draw();
    scrollTo(0, 0);
    if (pane && middle.getBoundingClientRect().top > innerHeight / 2) middle.scrollIntoView();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", container: "nearest" });
  }

  function draw() {
    if (!pane && open().length && element.isConnected) {
      history.replaceState(null, "", `#candidates/${open()[0].id}`);
      fill(middle, (pane = candidatePane(open()[0].id, open)).element);
    }
    const decided = candidates.filter((candidate) => candidate.state !== "open").sort((a, b) => b.id.slice(1) - a.id.slice(1));
    const focused = list.contains(document.activeElement) && document.activeElement.hash;
    fill(list, open().length > 0 && h("h2", "To review"), open().map(link), decided.length > 0 && h("h2", "Decided"), decided.map(link));
    if (focused) list.querySelector(`[href="${focused}"]`)?.focus();
    drawAround();
  }

  function link(candidate) {
    const { id, origin, is_likely, is_new, merges, state, size, trend } = candidate;
    const kind = origin === "feedback" ? "corrections" : `${is_likely ? "" : "perhaps "}${is_new ? "a new class" : merges ? `the same class as ${merges}` : "more of this class"}`;
    const about = FATES[state] ?? [kind, trend === "rising" && h("span.rising", " · rising")];
    return h("a", { href: `#candidates/${id}`, "aria-current": id === pane?.id && "true" }, h("strong", named(titleOf(candidate))), h("span.count", number(size)), h("small", about));
  }

  /** Draw what surrounds the list and the pane: the inbox's size, the discovery button and the map. */
  function drawAround() {
    const { inbox, unsurveyed, pending, job } = app.state;
    fill(summary, `${counted(inbox, "input")} in the inbox.`);
    look.textContent = unsurveyed ? `Look through ${number(unsurveyed)} new` : "Look for candidates";
    look.disabled = !inbox || Boolean(job?.running);
    if (!candidates || (!pane && open().length)) return;
    if (!pane && shownEmpty !== (shownEmpty = `${inbox} ${pending} ${job?.running}`)) fill(middle, heading("Candidates"), nothingToReview());
    map.update(pane?.id, open());
  }

  const load = loader(
    () => get("candidates"),
    (reply) => {
      candidates = reply;
      draw();
      pane?.sync(candidates.find((candidate) => candidate.id === pane.id));
    },
  );

  function update(changed) {
    const { inbox, unsurveyed, job } = app.state;
    if (changed) load();
    drawAround();
    // With nothing on screen to disturb, new traffic is looked through unasked.
    if (!app.state.open && !job?.running && unsurveyed >= Math.max(5, inbox / 10) && inbox !== lookedAt) {
      lookedAt = inbox;
      get("discover", {}).then(app.refresh, () => {});
    }
  }

  function onKey(event) {
    const step = { j: 1, k: -1 }[event.key];
    const next = step && open()[open().findIndex((candidate) => candidate.id === pane?.id) + step];
    if (next) location.hash = `candidates/${next.id}`;
    else if (event.key === "n") middle.querySelector("input[list]")?.select();
    else return false;
  }

  function looked() {
    const found = app.state.open;
    if (asked) news(found ? `There ${found === 1 ? "is" : "are"} ${counted(found, "candidate")} to review.` : "No group stands out yet.");
    asked = false;
  }

  const element = h("div.candidates", h("div.sidebar", h("div.stack", summary, look), list), middle, map.element);
  show(detail);
  return { element, update, onKey, looked, show };
}

function nothingToReview() {
  const { inbox, pending, job } = app.state;
  if (job?.running && job.command === "discover") return empty("Looking through the inbox…");
  if (pending) return empty("All reviewed", h("p", `${counted(pending, "example")} can be learnt. Press Grow, at the top.`));
  if (!inbox) return emptyInbox();
  return empty("No candidates", h("p", `A candidate appears once five or more inputs are alike. The inbox holds ${number(inbox)}.`), howToRecord());
}
