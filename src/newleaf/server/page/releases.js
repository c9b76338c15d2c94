// The releases, and what the gate said of each.

import { action, app, change, get } from "./api.js";
import { ask, button, counted, fill, h, labelled, number, percent, table, toast } from "./dom.js";

const VERDICTS = {
  passed: [".good", "Gate passed", "The classes that it already knew were not damaged."],
  refused: [".bad", "Gate refused", "It would damage what works today, so it did not go live."],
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
        h("small", `${own.command} · ${when(own)}`),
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
    changes.removed.length > 0 && `Removed: ${changes.removed.join(", ")}`,
    ...changes.relabelled.map((move) => `${counted(move.count, "example")} moved from ${labelled(move.old)} to ${labelled(move.new)}`),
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
      setAside && h("p", "What it added is set aside. Reopen it in the ", h("a", { href: "#inbox" }, "inbox"), " to correct it."),
    ),
    h("ul", [...changed, ...notes].map((line) => h("li", line))),
    added.length > 0 && !app.state.images && h("p.muted", "If a Rasa bot uses this server, add the new classes to the intents in its domain.yml."),
    gate.comparisons.map(comparison),
    gate.untested.length > 0 && h("p.muted", `Too small to judge: ${gate.untested.join(", ")}`),
  ];
}

function switcher(release, isLive) {
  const madeLive = async (path) => toast(`Release ${(await change(path)).live} is live.`);
  const promote = () => madeLive(`releases/${release.release}/promote`);
  const earlier = app.state.rollback_to;
  if (isLive) {
    const body = h("p", `Release ${earlier} answers again at once. This one is kept, and can be made live again.`);
    return earlier && button(`Roll back to release ${earlier}`, () => ask("Roll back", body, "Roll back", () => madeLive("rollback")));
  }
  if (release.gate.verdict !== "refused") return button("Make live", action(promote));
  const warning = h("p", "The gate refused this release. Requests that are answered rightly today will be answered wrongly.");
  return button("Make live anyway…", () => ask("Overrule the gate", warning, "Make live", promote, ".danger"));
}

function comparison(own) {
  const pair = (name, { before, after }) => [name, percent(before), percent(after)];
  const where = own.name === "test" ? "the test set" : "examples held out of training";
  if (!own.compared) return h("p", `On ${where}, ${percent(own.overall_accuracy)} of ${number(own.examples)} are answered rightly.`);
  const fall = ([, change]) => change.after - change.before;
  const rows = [
    pair("Right answers on the old classes", own.accuracy),
    own.slot_f1.after != null && pair("Slot F1 on the old classes", own.slot_f1),
    ...Object.entries(own.recall).filter((item) => fall(item) < 0).sort((a, b) => fall(a) - fall(b)).slice(0, 5).map(([label, change]) => pair(label, change)),
    ...Object.entries(own.new_classes).map(([label, after]) => pair(`${label} (new)`, { after })),
  ];
  const flips = own.flips.map((flip) => [h("span.text", flip.input.slice(0, 300)), labelled(flip.label), flip.wrong === "slots" ? "wrong slots" : (flip.now ?? "unknown")]);
  return [
    h("h2", `On ${where}`),
    table(["", ">Before", ">After"], rows.filter(Boolean)),
    h("p", `Of ${number(own.compared)} old answers, ${number(own.negative_flips)} turned wrong and ${number(own.positive_flips)} turned right.`),
    flips.length > 0 && table(["Was right, now wrong", "Should be", "Now"], flips),
  ];
}
