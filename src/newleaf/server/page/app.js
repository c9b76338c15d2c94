// The frame of the review page: signing in, polling, progress, and the choice of view.

import { action, allClasses, app, change, forgetToken, get, hasToken, keepToken } from "./api.js";
import { classesView } from "./classes.js";
import { counted, empty, field, fill, h, toast } from "./dom.js";
import { inboxView } from "./inbox.js";
import { releasesView } from "./releases.js";
import { tryView } from "./try.js";

const VIEWS = new Map(Object.entries({ inbox: inboxView, classes: classesView, releases: releasesView, try: tryView }));
const VERBS = { discover: "Looking for candidates", grow: "Growing", rename: "Renaming", merge: "Merging", remove: "Removing" };
const $ = (selector) => document.querySelector(selector);
const isTyping = (element) => element.matches("input:not([type=checkbox]), textarea, select");
const lists = { classes: h("datalist", { id: "classes" }), slots: h("datalist", { id: "slots" }) };
let view, timer, latest = 0, reportedJob;

app.refresh = async () => {
  clearTimeout(timer);
  const own = ++latest;
  try {
    const state = await get("state");
    if (own !== latest) return;
    const changed = state.version !== app.state?.version;
    if (app.state?.job?.running && !state.job) toast("The server restarted before it had finished. Nothing was lost: try again.", { bad: true });
    app.state = state;
    $("#offline").hidden = true;
    showFrame(state, changed);
    await (view ? view.update(changed) : route());
    reportJob(state.job);
  } catch (error) {
    if (error.status === 401 || error.status === 403) return signIn(error);
    if (app.state) app.state.version = null; // so that the next poll draws what this one could not
    fill($("#offline"), `${error.message} This page keeps trying.`).hidden = false;
    $("#job").hidden = true;
  }
  if (own === latest) timer = setTimeout(app.refresh, app.state?.job?.running ? 300 : 1500);
};

function showFrame(state, changed) {
  const { job } = state;
  document.title = `${state.project} · newleaf`;
  document.body.classList.remove("signed-out");
  $("#sign-out").hidden = !hasToken();
  fill($("#project"), state.project);
  fill($("#open"), state.open || null);
  fill($("#live"), `Release ${state.release} is live`);
  const text = state.pending ? `Grow with ${counted(state.pending, "example")}` : "Grow";
  Object.assign($("#grow"), { textContent: text, disabled: !state.pending || Boolean(job?.running) });
  $("#grow").title = state.pending ? "" : "Accept a candidate first";
  $("#job").hidden = !job?.running;
  if (job?.running) {
    const said = `${VERBS[job.command]}: ${job.step.toLowerCase()}. Release ${state.release} keeps answering.`;
    if ($("#job span").textContent !== said) fill($("#job span"), said);
    if (job.total > 1) $("#job progress").value = job.done / job.total;
    else $("#job progress").removeAttribute("value");
  }
  if (!changed) return;
  const options = (values) => values.map((value) => h("option", { value }));
  fill(lists.classes, options(allClasses()));
  fill(lists.slots, options(state.slots));
}

function reportJob(job) {
  const ended = job ? job.id - job.running : 0;
  const isNews = reportedJob !== undefined && ended > reportedJob && !job.running;
  reportedJob = ended;
  if (!isNews) return;
  const isOwn = app.ownJob?.id === job.id, link = `releases/${job.result?.release}`;
  if (job.error) toast(job.error, { bad: true });
  else if (job.command === "discover") view?.looked?.();
  else if (!job.result.release) toast("There was nothing new to learn.");
  else if (isOwn && app.ownJob.from === location.hash && !$("dialog") && !isTyping(document.activeElement)) location.hash = link;
  else toast(`Release ${job.result.release} ${job.result.release === app.state.release ? "is live" : "was refused"}.`, { link });
}

async function route() {
  if (!app.state) return;
  const [asked, detail] = location.hash.slice(1).split("/");
  const name = VIEWS.has(asked) ? asked : "inbox";
  if (view?.name !== name) {
    view = Object.assign(VIEWS.get(name)(), { name });
    fill($("main"), view.element);
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  view.detail = detail;
  await view.update(true);
}

function signIn(error) {
  view = app.state = null;
  document.body.classList.add("signed-out");
  const box = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  const onsubmit = action(() => (keepToken(box.value.trim()), app.refresh()));
  const cause = error.status === 403 ? error.message : hasToken() && "That is not the review token.";
  const form = h("form.stack", { onsubmit }, field("Review token", box), h("p.problem", { role: "alert" }, cause), h("button.primary", "Sign in"));
  fill($("main"), empty("Sign in", h("p", "Whoever runs this server has the token."), form));
  box.focus();
}

document.body.append(...Object.values(lists));
$("#grow").addEventListener("click", action(() => (fill($("#toast")), change("grow"))));
$("#sign-out").addEventListener("click", () => (forgetToken(), app.refresh()));
// The second half of a double click would land on the next candidate's button.
addEventListener("click", (event) => event.detail > 1 && event.target.matches(".decide button") && (event.preventDefault(), event.stopPropagation()), true);
addEventListener("hashchange", action(route));
addEventListener("keydown", (event) => {
  if (isTyping(event.target) || event.ctrlKey || event.metaKey || event.altKey || $("dialog")) return;
  if (event.key === "u") $("#undo")?.click();
  else view?.onKey?.(event);
});
app.refresh();
