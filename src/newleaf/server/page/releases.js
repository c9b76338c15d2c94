// The releases, what each changed, and making another one live.

import { action, app, change, get, loader } from "./api.js";
import { ask } from "./dialog.js";
import { button, counted, fill, h, heading, labelled, listing, loading, number } from "./dom.js";
import { gateFigures, leastConfidence, movedTraffic } from "./gate.js";
import { done } from "./toast.js";

const VERDICTS = {
  passed: [".good", "Gate passed", "The classes that it already knew were not damaged."],
  refused: [".bad", "Gate refused", "It damages answers that were right before it."],
  forced: [".warn", "Gate overruled", "It does damage, which was accepted."],
  "no baseline": ["", "No baseline", "There was nothing to compare it with."],
};
const TONES = { live: ".good", refused: ".bad", "rolled back": ".warn", "not used": "" };
const MOVES_IN_DIALOG = 3;

const when = (release) => new Date(release.created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
const statusChip = ({ status }) => status in TONES && h(`span.chip${TONES[status]}`, status);

export function releasesView(detail) {
  const list = h("nav.list", { "aria-label": "Releases" }), card = h("section.card.middle", loading());
  let wanted = Number(detail) || app.state.release, drawn;

  const load = loader(
    async () => {
      const releases = (await get("releases")).reverse();
      return [releases, await get(`releases/${releases.some(({ release }) => release === wanted) ? wanted : app.state.release}`)];
    },
    ([releases, current]) => {
      if (drawn === (drawn = JSON.stringify([releases, current, app.state.rollback_to, app.state.job?.result]))) return;
      const focused = [list, card].find((part) => part.contains(document.activeElement));
      const link = (release) =>
        h(
          "a",
          { href: `#releases/${release.release}`, "aria-current": release.release === current.release && "true" },
          h("strong", `Release ${release.release}`),
          statusChip(release),
          h("small", `${release.command} · ${when(release)}${release.pruned ? " · pruned" : ""}`),
        );
      fill(list, releases.map(link));
      fill(card, describe(current));
      focused?.querySelector("h1, [aria-current]").focus({ preventScroll: true });
    },
  );

  function show(number) {
    wanted = Number(number) || app.state.release;
    scrollTo(0, 0);
    load();
  }

  return { element: h("div.releases", h("div.sidebar", list), card), update: (changed) => changed && load(), show };
}

function describe(release) {
  const { gate, changes, status } = release, [tone, verdict, meaning] = VERDICTS[gate.verdict];
  const notes = app.state.job?.result?.release === release.release && (status === "live" || status === "refused") ? app.state.job.result.notes : [];
  const damage = [...gate.damage.map(({ message }) => message), ...gate.excused.map(({ message }) => `Allowed: ${message}`)];
  return [
    h("div.row.spread", heading(`Release ${release.release}`, statusChip(release)), switcher(release)),
    h("p.muted", `${counted(release.classes, "class")} · ${counted(release.examples, "example")} · ${when(release)}`),
    h(`div.verdict${tone}`, h("h2", verdict), h("p", meaning), gate.verdict === "passed" && moreUnknown(release), h("ul", damage.map((line) => h("li", line)))),
    setAside(release.set_aside),
    h("ul", [...changesInWords(release), ...notes].map((line) => h("li", line))),
    status === "live" && release.parent && changes.new_classes.length > 0 && !app.state.images && h("p.muted", "If a Rasa bot uses this server, add the new classes to the intents in its domain.yml."),
    gateFigures(gate),
  ];
}

/** Explain why a release that passed calls more examples unknown, if it does. */
function moreUnknown({ gate, settings }) {
  const cause = settings.min_confidence > 0 ? "least confidence" : gate.on_traffic && (settings.follow_traffic || settings.min_precision > 0) && "threshold from labelled traffic";
  const hasRisen = gate.comparisons.some(({ compared, in_scope_rejected: share }) => compared && share.after > share.before);
  return Boolean(cause) && hasRisen && h("p", `More of the examples are called unknown. The ${cause} may do that rightly, so the gate judges the classes without it. The figures below include it.`);
}

function changesInWords({ parent, changes, self_labelled, settings, command }) {
  return [
    parent && changes.new_classes.length > 0 && `New classes: ${listing(changes.new_classes, 20)}`,
    parent && changes.new_slots.length > 0 && `New slots: ${listing(changes.new_slots)}`,
    parent && changes.added > 0 && `${counted(changes.added, "example")} added`,
    parent && changes.updated > 0 && `${counted(changes.updated, "example")} updated`,
    command === "delete" && `${counted(changes.dropped, "example")} deleted`,
    self_labelled > 0 && `Self-trained on ${counted(self_labelled, "input")}, under the machine's own labels`,
    settings.min_confidence > 0 && `Answers unknown below a confidence of ${Math.round(100 * settings.min_confidence)}%`,
    changes.removed.length > 0 && `Removed: ${listing(changes.removed)}`,
    ...Object.entries(changes.renamed).map(([old, now]) => `${old} is now ${now}`),
    ...changes.relabelled.filter((move) => !Object.hasOwn(changes.renamed, move.old)).map((move) => `${counted(move.count, "example")} moved from ${labelled(move.old)} to ${labelled(move.new)}`),
  ].filter(Boolean);
}

/** Offer to restore the examples that a release added and that are set aside. `aside` is a list of [candidate, count]. */
function setAside(aside) {
  const live = app.state.release, candidates = aside.map(([name]) => name).filter(Boolean), total = aside.reduce((sum, [, count]) => sum + count, 0);
  const restore = action(async () => done(`Queued ${counted((await change("restore", { live, candidates })).size, "example")}. Correct any that are wrong before you grow.`));
  const links = candidates.filter((name) => /^c\d+$/.test(name)).map((name, place) => [place ? ", " : " To correct a candidate, reopen it: ", h("a", { href: `#candidates/${name}` }, name)]);
  const fromFiles = !candidates.length && [" They came from files, and ", h("code", "newleaf restore"), " takes them back."];
  const said = h("span", `${counted(total, "example")} that it added ${total === 1 ? "is" : "are"} set aside.`, links, fromFiles);
  return total > 0 && h("div.warn.notice.row.spread", said, candidates.length > 0 && button("Use in the next grow", restore));
}

/** The button that makes this release live or, if it is live, rolls it back. */
function switcher({ release, status, pruned, gate }) {
  if (pruned) return h("p.muted", "Pruned: only its record is left.");
  const isLive = status === "live", overrules = !isLive && gate.verdict === "refused";
  const live = isLive ? release : app.state.release, target = isLive ? app.state.rollback_to : release;

  function confirm() {
    const effects = h("div", loading("Working out what would change…")), verb = isLive ? "Roll back" : "Make live";
    const body = [
      h("p", `Release ${target} answers at once, in place of release ${live}, which is kept.`),
      overrules && h("p.problem", "The gate refused it. Requests that are answered rightly today will be answered wrongly."),
      effects,
    ];
    const submit = async () => {
      app.show(`#releases/${(await (isLive ? change("rollback", { live, to: target }) : change(`releases/${target}/promote`, { live }))).live}`);
    };
    const dialog = ask(isLive ? `Roll back to release ${target}` : `Make release ${target} live`, body, verb, submit, overrules ? ".danger" : ".primary");
    const confirming = Object.assign(dialog.querySelector(".primary, .danger"), { disabled: true });
    get(`releases/${target}/switch`)
      .then(effectsOf, (error) => h("p.problem", error.message))
      .then((content) => (fill(effects, content), (confirming.disabled = false)));
  }

  return target && button(isLive ? `Roll back to release ${target}…` : overrules ? "Make live anyway…" : "Make live…", confirm);
}

function effectsOf({ classes_lost, classes_gained, examples_lost, marked_otherwise, min_confidence, traffic }) {
  const total = examples_lost.reduce((sum, [, count]) => sum + count, 0);
  return [
    classes_lost.length > 0 && h("p.problem", `No longer answered: ${listing(classes_lost)}`),
    classes_gained.length > 0 && h("p", `Newly answered: ${listing(classes_gained)}`),
    total > 0 && h("p", `This sets aside ${counted(total, "example")}: ${listing(examples_lost.map(([label, count]) => `${number(count)} of ${labelled(label)}`), 5)}.`),
    marked_otherwise > 0 && h("p", `This changes the slots of ${counted(marked_otherwise, "example")}.`),
    min_confidence !== null && h("p", leastConfidence(min_confidence)),
    traffic && movedTraffic(traffic, MOVES_IN_DIALOG),
  ];
}
