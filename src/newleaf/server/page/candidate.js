// One candidate: its members, and the decisions that can be made about it.

import { action, allClasses, app, change, get, request } from "./api.js";
import { ask, button, chooser, counted, field, fill, h, labelFrom, labelled, nameBox, number, toast } from "./dom.js";
import { draftOf } from "./drafts.js";
import { editSlots, markedText, onSelection } from "./slots.js";

const PAGE = 100;
const show = (id) => (location.hash = id ? `inbox/${id}` : "inbox");

export async function candidateView(candidate, openCandidates) {
  const members = await get(`candidates/${candidate.id}`);
  const isOpen = candidate.state === "open";
  const draft = draftOf(candidate.id);
  const decisions = isOpen ? decide(candidate, members, draft, openCandidates) : decided(candidate, members, draft);
  const facts = [
    counted(candidate.size, "input"),
    candidate.frequency > candidate.size && `seen ${number(candidate.frequency)} times`,
    candidate.origin === "feedback" ? "sent as corrections by a client" : candidate.nearest_label && `${number(candidate.unknown)} unknown`,
    candidate.first_seen && `first seen ${new Date(candidate.first_seen).toLocaleDateString(undefined, { dateStyle: "medium" })}`,
    candidate.trend,
    candidate.nearest_label && `nearest to ${candidate.nearest_label}`,
  ];
  const name = ["open", "dismissed"].includes(candidate.state) ? candidate.name : labelled(candidate.label);
  return [
    h("h1", { tabindex: -1 }, name, h("small", candidate.id)),
    h("p.muted", facts.filter(Boolean).join(" · ")),
    h("p.chips", candidate.keywords.map((word) => h("span.chip", word))),
    decisions.element,
    memberList(isOpen ? members : members.filter((member) => member.taken), isOpen && draft, decisions.update),
  ];
}

function decide(candidate, members, draft, openCandidates) {
  const path = `candidates/${candidate.id}`;
  const shown = members.map((member) => member.id);
  const ids = (ticked) => shown.filter((id) => draft.unticked.has(id) !== ticked);
  const suggested = candidate.is_new && !candidate.keywords.length ? "" : candidate.name;
  const box = nameBox("classes", { value: draft.name ?? suggested, oninput: () => ((draft.name = box.value), update()) });
  const hint = h("small.muted");
  const next = openCandidates()[openCandidates().findIndex((own) => own.id === candidate.id) + 1];
  const settled = (message) => {
    show(next?.id);
    toast(message, { undo: action(async () => (await change(`${path}/undo`), show(candidate.id))) });
  };
  const accept = async (label) => {
    const slots = Object.fromEntries(ids(true).filter((id) => draft.slots[id]).map((id) => [id, draft.slots[id]]));
    const { size } = await change(`${path}/accept`, { label, members: ids(true), slots, shown });
    settled(`Accepted ${counted(size, "input")} as ${labelled(label)}.`);
  };
  const dismiss = async () => {
    await change(`${path}/dismiss`, { shown });
    settled(`Dismissed ${candidate.name}. It will not be proposed again.`);
  };
  const split = async () => {
    const made = await change(`${path}/split`, { members: ids(false) });
    draft.unticked.clear();
    Object.assign(draftOf(made.id).slots, draft.slots);
    const undo = action(() => change("join", { candidates: [candidate.id, made.id] }));
    toast(`Moved ${counted(made.size, "input")} into a candidate of their own.`, { undo });
  };
  const merge = () => {
    const others = openCandidates().filter((other) => other.id !== candidate.id);
    if (!others.length) return toast("There is no other candidate to merge with.");
    const choice = chooser(others.map((other) => [other.id, `${other.name} (${number(other.size)})`]));
    ask(`Merge into ${candidate.name}`, field("Take the members of", choice), "Merge", async () => {
      const own = new Set(members.map((member) => member.id));
      const theirs = (await get(`candidates/${choice.value}`)).map((member) => member.id).filter((id) => !own.has(id));
      draftOf(choice.value).unticked.forEach((id) => draft.unticked.add(id));
      Object.assign(draft.slots, draftOf(choice.value).slots);
      const { name, is_new, nearest_label, keywords, label, origin } = others.find((other) => other.id === choice.value);
      const former = { name, is_new, nearest_label, keywords, asked: label, origin };
      const { size } = await change("join", { candidates: [candidate.id, choice.value] });
      toast(`Merged. It now has ${counted(size, "input")}.`, { undo: action(() => change(`${path}/split`, { members: theirs, former })) });
    });
  };
  const accepting = h("button.primary");
  const outOfScope = button("Out of scope", action(() => accept(null)));
  const splitting = button("Split off unticked", action(split));
  outOfScope.title = "Teach the model to answer unknown to the ticked inputs";

  function update() {
    const ticked = ids(true).length, name = box.value.trim();
    const alike = allClasses().find((own) => own.toLowerCase() === name.toLowerCase());
    accepting.textContent = `Accept ${number(ticked)}`;
    accepting.disabled = outOfScope.disabled = !ticked;
    splitting.disabled = !ticked || ticked === members.length;
    if (labelFrom(name) === null) fill(hint, "The model learns to answer unknown to them.");
    else if (allClasses().includes(name)) fill(hint, "They join this existing class.");
    else fill(hint, alike ? `This makes a new class. Did you mean ${alike}?` : "This makes a new class. To add to an existing one, type its name.");
  }

  update();
  const element = h(
    "form.decide",
    { onsubmit: action(() => accept(labelFrom(box.value))) },
    h("div.row", field("Class", box), accepting),
    hint,
    h("div.row", outOfScope, splitting, button("Merge…", merge), button("Dismiss", action(dismiss))),
  );
  return { element, update };
}

function decided(candidate, members, draft) {
  const act = (verb) =>
    action(() => {
      draft.unticked = new Set(members.filter((member) => !member.taken).map((member) => member.id));
      if (candidate.state !== "dismissed") draft.name = labelled(candidate.label);
      return change(`candidates/${candidate.id}/${verb}`);
    });
  const [said, ...buttons] = {
    waiting: ["These wait for the next grow.", button("Reopen", act("undo"))],
    dismissed: ["Dismissed, so it is not proposed again.", button("Reopen", act("undo"))],
    live: ["The live release has learnt these. To take that back, roll it back under Releases."],
    "set aside": [
      "Set aside: the release with these was refused or rolled back, or their class was removed.",
      button("Reopen", act("undo")),
      button("Use in the next grow", act("restore")),
    ],
  }[candidate.state];
  return { element: h("div.decide", h("p", said), h("div.row", buttons)) };
}

/** With no draft, it cannot be edited. */
function memberList(members, draft, onTick) {
  const list = h(app.state.images ? "ul.members.pictures" : "ul.members", { onkeydown: moveBetweenTicks });
  const more = button("", () => extend());
  const extend = () => {
    list.append(...members.slice(list.children.length, list.children.length + PAGE).map((own) => memberRow(own, draft, onTick)));
    Object.assign(more, { textContent: `Show more of ${number(members.length)}`, hidden: list.children.length === members.length });
  };
  const tickAll = (ticked) => () => {
    draft.unticked = new Set(ticked ? [] : members.map((member) => member.id));
    for (const tick of list.querySelectorAll("input")) tick.checked = ticked;
    onTick();
  };
  extend();
  const advice = `Untick what does not belong.${app.state.images ? "" : " Select words to mark a slot."}`;
  const tools = draft && h("div.row.tools", h("small.muted", advice), button("All", tickAll(true), ".link"), button("None", tickAll(false), ".link"));
  return [tools, list, more];
}

function memberRow(member, draft, onTick) {
  const onchange = () => (draft.unticked[tick.checked ? "delete" : "add"](member.id), onTick());
  const tick = draft && h("input", { type: "checkbox", checked: !draft.unticked.has(member.id), "aria-label": member.name, onchange });
  const times = member.frequency > 1 && h("span.count", { title: "Times seen" }, `×${number(member.frequency)}`);
  if (member.image) return h("li", h("label", thumbnail(member), tick, times));
  const text = h("span.text", { dir: "auto" });
  const marks = () => draft?.slots?.[member.id] ?? member.slots;
  const draw = () => fill(text, markedText(member.text, marks() ?? member.suggested ?? [], !marks()), member.is_cut && "…");
  const edit = (span) => editSlots(member.text, marks() ?? member.suggested ?? [], span, (slots) => ((draft.slots[member.id] = slots), draw()));
  draw();
  if (!draft) return h("li", text, times);
  onSelection(text, member.text, edit);
  const marking = h("button.link", { type: "button", "aria-label": `Mark slots in ${member.name}`, onclick: () => edit() }, "Slots");
  return h("li", tick, text, times, marking);
}

// An <img> cannot send the token, so the picture is fetched.
function thumbnail(member) {
  const image = h("img", { alt: member.name, title: member.name, onload: () => URL.revokeObjectURL(image.src) });
  request(`images/${member.image}`)
    .then(async (reply) => (image.src = URL.createObjectURL(await reply.blob())))
    .catch(() => (image.alt = `${member.name} could not be loaded`));
  return image;
}

function moveBetweenTicks(event) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (!step) return;
  const row = event.target.closest("li");
  event.preventDefault();
  (step > 0 ? row.nextElementSibling : row.previousElementSibling)?.querySelector("input")?.focus();
}
