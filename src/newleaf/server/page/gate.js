// What the gate measured of a release.

import { counted, h, interval, listing, named, number, percent, rounded, table } from "./dom.js";

export function gateFigures(gate) {
  return [
    h("p", gate.on_traffic ? onTraffic(gate.on_traffic) : ["These figures are of the examples. For how it does on real traffic, label some under ", h("a", { href: "#teach" }, "Teach"), "."]),
    gate.comparisons.map(comparison),
    gate.strays?.before != null && h("p", `The unknown answer catches ${percent(gate.strays.after)} of the built-in strays, and caught ${percent(gate.strays.before)} before.`),
    gate.untested.length > 0 && h("p.muted", `Too small to judge: ${listing(gate.untested)}`),
    gate.traffic && [h("h2", "On traffic from the inbox"), movedTraffic(gate.traffic)],
  ];
}

function comparison(part) {
  const pair = (name, { before, after }, label) => [named(name), percent(before), percent(after), label ? percent(part.unknown[label]) : ""];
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
  const flips = part.flips.map((flip) => [h("span.text", flip.input.slice(0, 300)), named(flip.label), flip.wrong === "slots" ? "wrong slots" : named(flip.now ?? "unknown")]);
  return [
    h("h2", `On ${where}`),
    table(["Measure", ">Before", ">After", "~Unknown"], rows.filter(Boolean)),
    h("p", `Of ${number(part.compared)} old answers, ${number(part.negative_flips)} turned wrong and ${number(part.positive_flips)} turned right.`),
    isHeldOut && part.flipped != null && part.flipped < part.negative_flips && h("p.muted", `The release itself, which has also learnt from those that turned wrong, misses ${part.flipped ? number(part.flipped) : "none"} of them.`),
    flips.length > 0 && table([isHeldOut && part.flipped == null ? "Lost by the held-out heads" : "Was right, now wrong", "Should be", "Now"], flips),
    flipped > flips.length && h("p.muted", `These are the first ${flips.length} of ${number(flipped)}.`),
  ];
}

function onTraffic({ labels, answered_right: share }) {
  return `On traffic, by ${counted(labels, "label")}: ${rounded(share.value)} is answered right (${interval(share)}).`;
}

/** What a release with this `min_confidence` does, for a dialog that would make it live. */
export const leastConfidence = (least) => (least ? `The model will answer unknown where it is less than ${rounded(least)} sure.` : "The model will no longer ask for a least confidence.");

/** How the inbox's inputs are answered by one release, and by another. */
export function movedTraffic({ replayed, moved, unknown_before, unknown_after, moves }, most = moves.length) {
  const shown = moves.slice(0, most), isCut = shown.reduce((sum, move) => sum + move.count, 0) < moved;
  const move = ({ before, after, count, inputs }) =>
    h("li", h("div.row.spread", h("strong", named(before ?? "unknown"), " → ", named(after ?? "unknown")), h("span.count", number(count))), inputs.map((input) => h("div.text.muted", input.slice(0, 300))));
  const unknown = unknown_before === unknown_after ? "" : ` Unknown ones go from ${number(unknown_before)} to ${number(unknown_after)}.`;
  return [
    h("p", `Of ${counted(replayed, "input")} from the inbox, ${moved ? number(moved) : "none"} ${moved > 1 ? "get" : "gets"} another answer.${unknown}`),
    h("ul.moves", shown.map(move)),
    isCut && h("p.muted", `These are the ${shown.length} largest moves.`),
  ];
}
