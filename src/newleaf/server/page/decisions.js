// What can be decided about a candidate. Each decision names the candidate as it was shown.

import { action, app, decide, get } from "./api.js";
import { ask } from "./dialog.js";
import { button, chooser, counted, field, h, labelled, number } from "./dom.js";
import { draftOf, drafts, rememberDrafts } from "./drafts.js";
import { OUT_OF_SCOPE } from "./labelling.js";
import { nameField } from "./names.js";
import { done } from "./toast.js";

/** Run `work` while the pane is not redrawn. Then open the candidate whose id it returns, unless the person has left the pane. */
async function acting(pane, work) {
  pane.isActing = true;
  pane.element.ariaBusy = "true";
  try {
    const next = await work();
    if (pane.element.isConnected) app.show(next ? `#candidates/${next}` : "#candidates");
  } catch (error) {
    pane.isActing = false;
    pane.element.ariaBusy = null;
    pane.reload();
    throw error;
  }
}

/** An Undo that sends this change, and then shows the candidate with its drafts as they were. */
const undoing = (id, path, body, restoreDrafts) => action(async () => (await decide(path, body), restoreDrafts(), app.show(`#candidates/${id}`)));

export function decisions(pane) {
  const { id } = pane, path = `candidates/${id}`;
  // The class that it is more of may have been renamed or removed since it was proposed.
  const name = nameField("Class", { expectsKnown: () => !pane.candidate.is_new && pane.candidate.origin !== "feedback" && name.box.value === pane.candidate.name });
  let checkedAt;
  const all = () => pane.candidate.members.map((member) => member.id);
  const ids = (ticked) => all().filter((member) => draftOf(id).unticked.has(member) !== ticked);
  const others = () => pane.openCandidates().filter((other) => other.id !== id);
  name.box.addEventListener("input", () => (draftOf(id).name = name.box.value));
  name.box.addEventListener("beforeinput", (event) => pane.isActing && event.preventDefault());

  /** The ticked members, and all that were shown. Late corrections that are still unticked are left out, so they go on waiting. */
  function asShown() {
    const { late, unticked } = draftOf(id);
    return { members: ids(true), shown: all().filter((member) => pane.candidate.origin !== "feedback" || !late.has(member) || !unticked.has(member)) };
  }

  /** Make the handler that accepts or dismisses. `body` gives more fields for the request, and `said` words its result. */
  const settle = (verb, body, said) =>
    action(() =>
      acting(pane, async () => {
        const shown = asShown(), open = pane.openCandidates(), restoreDrafts = rememberDrafts(id);
        const next = open[open.findIndex((candidate) => candidate.id === id) + 1] ?? others()[0];
        const result = await decide(`${path}/${verb}`, { ...shown, ...(await body(shown)) });
        done(said(result), undoing(id, `${path}/undo`, { expect: result.version }, restoreDrafts));
        return next?.id;
      }),
    );
  const marks = ({ members }) => Object.fromEntries(members.filter((member) => drafts.marks[member]).map((member) => [member, drafts.marks[member]]));
  const accept = (wanted) =>
    settle(
      "accept",
      async (shown) => ({ ...(await wanted()), slots: marks(shown) }),
      ({ size, label }) => `Accepted ${counted(size, "input")} as ${labelled(label)}.${app.state.job?.running ? " They wait for the next grow." : ""}`,
    );
  const dismiss = settle("dismiss", () => ({}), ({ size }) => `Dismissed ${counted(size, "input")}, which will not be proposed again.`);

  const split = () =>
    acting(pane, async () => {
      const restoreDrafts = rememberDrafts(id);
      const made = await decide(`${path}/split`, { members: ids(false), expect: pane.candidate.version });
      draftOf(id).unticked.clear();
      done(`Moved ${counted(made.size, "input")} into the candidate ${made.name}.`, undoing(id, "regroup", made.undo, restoreDrafts));
      return id;
    });

  function merge() {
    const offered = others(), { version } = pane.candidate;
    const choice = chooser(offered.map((other) => [other.id, `${other.name} (${number(other.size)})`]));
    const join = async () => {
      const other = offered.find((candidate) => candidate.id === choice.value), restoreDrafts = rememberDrafts(id, other.id);
      const theirs = (await get(`candidates/${other.id}`)).members.map((member) => member.id);
      const { size, undo } = await decide("join", { expect: { [id]: version, [other.id]: other.version } });
      theirs.forEach((member) => draftOf(id).seen.add(member));
      draftOf(other.id).unticked.forEach((member) => draftOf(id).unticked.add(member));
      done(`Merged. It now has ${counted(size, "input")}.`, undoing(id, "regroup", undo, restoreDrafts));
      return id;
    };
    ask(`Merge into ${pane.candidate.name}`, field("Take the members of", choice), "Merge", () => acting(pane, join));
  }

  const accepting = h("button.primary"), outOfScope = button("Out of scope", accept(() => OUT_OF_SCOPE));
  const splitting = button("Split off unticked", action(split)), merging = button("Merge…", merge), dismissing = button("Dismiss", dismiss);
  outOfScope.title = "Teach the model to answer unknown to the ticked inputs";
  dismissing.title = "Do not propose the ticked inputs again";

  function update() {
    const { is_new, keywords, name: proposed } = pane.candidate, ticked = ids(true).length;
    const value = draftOf(id).name ?? (is_new && !keywords.length ? "" : proposed);
    if (name.box.value !== value && name.box !== document.activeElement) (name.box.value = value), name.check();
    else if (checkedAt !== app.state.version) name.check();
    checkedAt = app.state.version;
    accepting.textContent = `Accept ${number(ticked)}`;
    accepting.disabled = outOfScope.disabled = dismissing.disabled = !ticked;
    splitting.disabled = !ticked || ticked === all().length;
    merging.disabled = !others().length;
  }

  update();
  const element = h("form.decide", { onsubmit: accept(name.resolve) }, h("div.row", name.field, accepting), name.hint, h("div.row", outOfScope, splitting, merging, dismissing));
  return { element, update };
}

/** What can still be done about one that was accepted or dismissed. */
export function decided(pane) {
  const { id, version, state, label, members } = pane.candidate;
  const act = (verb) =>
    action(() =>
      acting(pane, async () => {
        const { size } = await decide(`candidates/${id}/${verb}`, { expect: version }), draft = draftOf(id);
        if (verb === "restore") done(`Queued ${counted(size, "example")} for the next grow.`);
        for (const member of members.filter((member) => !member.taken)) draft.unticked.add(member.id);
        draft.seen = new Set(members.map((member) => member.id));
        if (state !== "dismissed") draft.name ??= labelled(label);
        return id;
      }),
    );
  const [said, ...buttons] = {
    waiting: ["These wait for the next grow.", button("Reopen", act("undo"))],
    dismissed: ["Dismissed, so these are not proposed again.", button("Reopen", act("undo"))],
    live: ["The live release has learnt these. To change them, open their class, or roll the release back."],
    "set aside": [
      "Set aside: the release with these was refused or rolled back, or their class was removed.",
      button("Reopen", act("undo")),
      button("Use in the next grow", act("restore")),
    ],
  }[state];
  return h("div.decide", h("p", said), buttons.length > 0 && h("div.row", buttons));
}
