// The frame of the review page: signing in, polling, progress, and the choice of view.
//
// A view has an `element` and `update(changed)`, which is called after each poll. It may have `onKey(event)`, which
// returns false for a key that it does not use, and `show(detail)`, to follow the address without being made anew.
// It may also have `focus()`, which is called when it opens, and `looked()`, which is called when discovery ends.

import { action, allClasses, app, forgetToken, get, hasToken, keepToken } from "./api.js";
import { candidatesView } from "./candidates.js";
import { classesView } from "./classes.js";
import { counted, field, fill, h, heading, isTyping, number } from "./dom.js";
import { useDraftsOf } from "./drafts.js";
import { examplesView } from "./examples.js";
import { askToGrow } from "./grow.js";
import { inboxView } from "./inbox.js";
import { overviewView } from "./overview.js";
import { releasesView } from "./releases.js";
import { teachView } from "./teach.js";
import { news, problem } from "./toast.js";
import { tryView } from "./try.js";

const classOrClasses = (detail) => (detail ? examplesView(detail.startsWith("=") ? detail.slice(1) : null) : classesView());
const VIEWS = { overview: overviewView, teach: teachView, candidates: candidatesView, inbox: inboxView, classes: classOrClasses, releases: releasesView, try: tryView };
const VERBS = { discover: "Looking for candidates", grow: "Growing", rename: "Renaming", merge: "Merging", remove: "Removing", delete: "Deleting" };
const POLL_MILLISECONDS = 1500, POLL_DURING_JOB = 400;
const $ = (selector) => document.querySelector(selector);
const lists = { classes: h("datalist", { id: "classes" }), slots: h("datalist", { id: "slots" }) };
// `latest` numbers the polls, so that an overtaken one is dropped. `touchedDuring` is the job that was started before the last key or click.
let view, timer, latest = 0, reportedJob, shownProject, touchedDuring;

/** Poll the server's state, update the page, and schedule the next poll. */
app.refresh = async () => {
  clearTimeout(timer);
  const mine = ++latest;
  try {
    const state = await get("state");
    if (mine !== latest) return;
    const project = `${state.project} ${state.founded}`, changed = state.version !== app.state?.version;
    if (project !== (shownProject ??= project)) return location.replace(location.pathname);
    if (app.state?.job?.running && !state.job) problem("The server restarted before it had finished. Nothing was lost: try again.");
    if (state.release !== app.state?.release) news(null);
    useDraftsOf(project);
    app.state = state;
    $("#offline").hidden = true;
    showFrame(state);
    if (view) view.update(changed);
    else route();
    reportJob(state.job);
  } catch (error) {
    if (mine !== latest || !app.failed(error)) return;
  }
  if (mine === latest) timer = setTimeout(app.refresh, app.state?.job?.running ? POLL_DURING_JOB : POLL_MILLISECONDS);
};

/** Show why a read failed. Returns whether trying again may help. */
app.failed = (error) => {
  if (error.status === 401 || error.status === 403) return signIn(error), false;
  if (app.state) app.state.version = null; // so that the next poll draws what this one could not
  fill($("#offline"), `${error.message} This page keeps trying.`).hidden = false;
  $("#job").hidden = true;
  return true;
};

/** Go to an address, and draw it anew even if the page is there already. */
app.show = (hash) => {
  if (location.hash !== hash) history.pushState(null, "", hash);
  route();
};

function showFrame(state) {
  const { job } = state;
  document.title = `${state.project} · newleaf`;
  document.body.classList.remove("signed-out");
  $("#sign-out").hidden = !hasToken();
  fill($("#project"), state.project);
  fill($("#open"), state.open || null);
  fill($("#live"), `Release ${state.release}`, h("span.wide", " is live"));
  const grow = state.pending ? `Grow with ${counted(state.pending, "example")}` : "Grow";
  $("#grow span").textContent = state.pending ? number(state.pending) : "";
  Object.assign($("#grow"), { ariaLabel: grow, title: grow, disabled: Boolean(job?.running), className: state.pending ? "primary" : "" });
  $("#job").hidden = !job?.running;
  if (job?.running) {
    const said = `${VERBS[job.command]}: ${job.step.toLowerCase()}. Release ${state.release} keeps answering.`;
    if ($("#job span").textContent !== said) fill($("#job span"), said);
    if (job.total > 1) $("#job progress").value = job.done / job.total;
    else $("#job progress").removeAttribute("value");
  }
  offer(lists.classes, allClasses());
  offer(lists.slots, state.slots);
}

/** Fill a datalist with these suggestions, if they have changed. */
function offer(list, values) {
  if (list.offered !== (list.offered = JSON.stringify(values))) fill(list, values.map((value) => h("option", { value })));
}

/** Announce a job that has just ended. Whoever started it is taken to its release, unless they have gone on working. */
function reportJob(job) {
  const ended = job ? job.id - job.running : 0; // the id of the last job that has ended
  const isNews = reportedJob !== undefined && ended > reportedJob && !job.running;
  reportedJob = ended;
  if (!isNews) return;
  const release = job.result?.release, hash = `#releases/${release}`;
  if (job.error) problem(job.error);
  else if (job.command === "discover") view?.looked?.();
  else if (!release) news("There was nothing new to learn.");
  else if (app.startedJob === job.id && touchedDuring !== job.id) app.show(hash);
  else news(`Release ${release} ${release === app.state.release ? "is live" : "was refused"}.`, hash);
}

function route() {
  if (!app.state) return;
  const [asked, ...rest] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "overview", detail = decoded(rest.join("/"));
  if (view?.name === name && view.show) return view.show(detail);
  const isFirst = !view;
  view = Object.assign(VIEWS[name](detail), { name });
  fill($("main"), view.element);
  for (const link of document.querySelectorAll("header nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  scrollTo(0, 0);
  if (view.focus) view.focus();
  else if (!isFirst) ($("main h1:not(:empty)") ?? $("main")).focus({ preventScroll: true });
  view.update(true);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function signIn(error) {
  clearTimeout(timer);
  latest += 1;
  view = app.state = null;
  document.body.classList.add("signed-out");
  $("#offline").hidden = $("#job").hidden = true;
  $("dialog")?.close();
  const box = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  const onsubmit = action(() => (keepToken(box.value.trim()), app.refresh()));
  const cause = error.status === 403 ? error.message : hasToken() && "That is not the review token. It may have been changed.";
  const form = h("form.stack", { onsubmit }, field("Review token", box), h("p.problem", { role: "alert" }, cause), h("button.primary", "Sign in"));
  fill($("main"), h("div.card.empty", heading("Sign in"), h("p", "Whoever runs this server has the token."), form));
  box.focus();
}

document.body.append(...Object.values(lists));
$("#grow").addEventListener("click", () => askToGrow());
$("#sign-out").addEventListener("click", () => (forgetToken(), app.refresh()));
// The second half of a double click would land on the next candidate's or question's button.
addEventListener("click", (event) => event.detail > 1 && event.target.closest(".decide button, .option") && (event.preventDefault(), event.stopPropagation()), true);
for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => (touchedDuring = app.startedJob), true);
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (!view || isTyping(event.target) || event.ctrlKey || event.metaKey || event.altKey || $("dialog")) return;
  if (view.onKey && view.onKey(event) !== false) event.preventDefault();
  else if (event.key === "u") $("#undo")?.click();
});
app.refresh();
