// The releases, and what the gate said of each.

import { action, app, change, get } from "./api.js";
import { ask, button, counted, fill, h, labelled, number, percent, table } from "./dom.js";

const VERDICTS = {
  passed: [".good", "Gate passed", "The classes that it already knew were not damaged."],
  refused: [".bad", "Gate refused", "It damages answers that were right before it."],
  forced: [".warn", "Gate overruled", "It does damage, which was accepted."],
  "no baseline": ["", "No baseline", "There was nothing to compare it with."],
};

export function releasesView() {
  const list = h("nav.list", { "aria-label": "Releases" });
  const detail = h("section.card");

  async function update(changed) {
    if (!changed) return;
    const releases = (await get("releases")).reverse();
    const numbered = (wanted) => releases.find((own) => own.release === wanted);
    const current = numbered(Number(view.detail)) ?? numbered(app.state.release);
    const focused = [list, detail].find((part) => part.contains(document.activeElement));
    const link = (own) =>
      h(
        "a",
        { href: `#releases/${own.release}`, "aria-current": own === current && "true" },
        h("strong", `Release ${own.release}`),
        own.release === app.state.release ? h("span.chip.good", "live") : own.gate.verdict === "refused" && h("span.chip.bad", "refused"),
        h("small", `${own.command} · ${when(own)}${own.pruned ? " · pruned" : ""}`),
      );
    fill(list, releases.map(link));
    fill(detail, describe(current));
    focused?.querySelector("h1, [aria-current]").focus();
  }

  const view = { element: h("div.releases", h("aside", list), detail), update };
  return view;
}

const when = (release) => new Date(release.created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

function describe(release) {
  const { gate, changes } = release, isLive = release.release === app.state.release;
  const [tone, verdict, meaning] = VERDICTS[gate.verdict];
  const added = release.parent ? changes.new_classes : [];
  const changed = [
    added.length > 0 && `New classes: ${added.join(", ")}`,
    release.parent && changes.new_slots.length > 0 && `New slots: ${changes.new_slots.join(", ")}`,
    release.parent && changes.added > 0 && `${counted(changes.added, "example")} added`,
    release.self_labelled > 0 && `Self-trained on ${counted(release.self_labelled, "input")}, under the machine's own labels`,
    changes.removed.length > 0 && `Removed: ${changes.removed.join(", ")}`,
    ...Object.entries(changes.renamed).map(([old, now]) => `${old} is now ${now}`),
    ...changes.relabelled.filter((move) => !Object.hasOwn(changes.renamed, move.old)).map((move) => `${counted(move.count, "example")} moved from ${labelled(move.old)} to ${labelled(move.new)}`),
  ].filter(Boolean);
  const notes = app.state.job?.result?.release === release.release ? app.state.job.result.notes : [];
  const setAside = gate.verdict === "refused" && !isLive && changes.added + changes.relabelled.length > 0;
  return [
    h("div.row.spread", h("h1", { tabindex: -1 }, `Release ${release.release}`, isLive && h("span.chip.good", "live")), switcher(release, isLive)),
    h("p.muted", `${counted(release.classes, "class")} · ${counted(release.examples, "example")} · ${when(release)}`),
    h(
      `div.verdict${tone}`,
      h("h2", verdict),
      h("p", meaning),
      h("ul", [...gate.damage.map((own) => h("li", own.message)), ...gate.excused.map((own) => h("li", `Allowed: ${own.message}`))]),
      setAside && h("p", "What it added is set aside. Reopen it under Decided, in the ", h("a", { href: "#inbox" }, "inbox"), ", to correct it."),
    ),
    h("ul", [...changed, ...notes].map((line) => h("li", line))),
    isLive && added.length > 0 && !app.state.images && h("p.muted", "If a Rasa bot uses this server, add the new classes to the intents in its domain.yml."),
    h("p", gate.on_traffic ? onTraffic(gate.on_traffic) : "These figures are of the examples. For how it does on real traffic, label some with newleaf teach."),
    gate.comparisons.map(comparison),
    gate.strays?.before != null && h("p", `The unknown answer catches ${percent(gate.strays.after)} of the built-in strays, and caught ${percent(gate.strays.before)} before.`),
    gate.traffic && traffic(gate.traffic),
    gate.untested.length > 0 && h("p.muted", `Too small to judge: ${gate.untested.join(", ")}`),
  ];
}

function switcher(release, isLive) {
  if (release.pruned) return h("p.muted", "Pruned: only its record is left.");
  const target = isLive ? app.state.rollback_to : release.release;
  const overrules = !isLive && release.gate.verdict === "refused";
  const confirm = async () => {
    const theirs = await get(`releases/${target}/classes`), ours = app.state.classes;
    const missing = (from, to) => from.filter((label) => !to.includes(label)).join(", ");
    const body = [
      h("p", `Release ${target} answers at once, in place of release ${app.state.release}, which is kept.`),
      overrules && h("p.problem", "The gate refused it. Requests that are answered rightly today will be answered wrongly."),
      missing(ours, theirs) && h("p.problem", `No longer answered: ${missing(ours, theirs)}`),
      missing(theirs, ours) && h("p", `Newly answered: ${missing(theirs, ours)}`),
    ];
    const verb = isLive ? "Roll back" : "Make live";
    const submit = async () => (location.hash = `releases/${(await change(isLive ? "rollback" : `releases/${target}/promote`)).live}`);
    ask(verb, body, verb, submit, overrules ? ".danger" : ".primary");
  };
  return target && button(isLive ? `Roll back to release ${target}…` : overrules ? "Make live anyway…" : "Make live…", action(confirm));
}

function comparison(part) {
  const pair = (name, { before, after }, label) => [name, percent(before), percent(after), label ? percent(part.unknown[label]) : ""];
  const where = part.name === "test" ? "the test set" : "examples held out of training";
  if (!part.compared) return h("p", `On ${where}, ${percent(part.overall_accuracy)} of ${number(part.examples)} are answered rightly.`);
  const isHeldOut = part.name === "held out", flipped = part.flipped ?? part.negative_flips;
  const fall = ([, change]) => change.after - change.before;
  const rows = [
    pair("Right answers on the old classes", part.accuracy),
    part.slot_f1.after != null && pair("Slot F1 on the old classes", part.slot_f1),
    part.in_scope_rejected.after != null && pair("In scope, called unknown", part.in_scope_rejected),
    part.out_of_scope_caught.after != null && pair("Out of scope, called unknown", part.out_of_scope_caught),
    ...Object.entries(part.recall).filter((item) => fall(item) < 0).sort((a, b) => fall(a) - fall(b)).slice(0, 5).map(([label, change]) => pair(label, change, label)),
    ...Object.entries(part.new_classes).map(([label, after]) => pair(`${label} (new)`, { after }, label)),
  ];
  const flips = part.flips.map((flip) => [h("span.text", flip.input.slice(0, 300)), labelled(flip.label), flip.wrong === "slots" ? "wrong slots" : (flip.now ?? "unknown")]);
  return [
    h("h2", `On ${where}`),
    table(["", ">Before", ">After", ">Unknown"], rows.filter(Boolean)),
    h("p", `Of ${number(part.compared)} old answers, ${number(part.negative_flips)} turned wrong and ${number(part.positive_flips)} turned right.`),
    isHeldOut && part.flipped != null && part.flipped < part.negative_flips && h("p.muted", `The release has learnt these examples, and itself gets ${number(part.flipped)} of them wrong.`),
    flips.length > 0 && table([isHeldOut && part.flipped == null ? "Lost by the held-out heads" : "Was right, now wrong", "Should be", "Now"], flips),
    flipped > flips.length && h("p.muted", `These are the first ${flips.length} of ${number(flipped)}.`),
  ];
}

function onTraffic({ labels, answered_right: { value, low, high } }) {
  return `On traffic, by ${counted(labels, "label")}: ${percent(value)} is answered right (${percent(low)} to ${percent(high)}).`;
}

function traffic({ replayed, moved, unknown_before, unknown_after, moves }) {
  const rows = moves.map((move) => [move.before ?? "unknown", move.after ?? "unknown", number(move.count), move.inputs.map((input) => h("div.text", input.slice(0, 300)))]);
  const isCut = moves.reduce((sum, move) => sum + move.count, 0) < moved;
  return [
    h("h2", "On traffic from the inbox"),
    h("p", `Of ${counted(replayed, "input")}, ${number(moved)} get another answer. Unknown ones go from ${number(unknown_before)} to ${number(unknown_after)}.`),
    rows.length > 0 && table(["Was", "Is now", ">Inputs", "Such as"], rows),
    isCut && h("p.muted", `These are the ${rows.length} largest moves.`),
  ];
}
