// How the model does on real traffic, over time, and the next thing worth doing.

import { app, get, loader } from "./api.js";
import { barChart, intervalChart, tradeChart } from "./charts.js";
import { bar, button, classHash, classLink, counted, fill, h, heading, interval, loading, meter, number, rounded, table } from "./dom.js";
import { askToGrow } from "./grow.js";
import { howToRecord } from "./inbox.js";
import { setAsideNotice } from "./labelling.js";
import { ENOUGH_LABELS } from "./teach.js";

const RELOAD_MILLISECONDS = 10_000, DAY_MILLISECONDS = 86_400_000, FEWEST_DAYS = 7;

export function overviewView() {
  const parts = { next: h("div", loading("Scoring the live release…")), figures: h("div.stack.wide-gaps"), trade: h("div") };
  const drawn = {};
  let loadedAt, fetching;

  /** A part is drawn anew only when it would differ, so that focus and the slider stay. */
  const draw = (name, data, content) => drawn[name] !== (drawn[name] = JSON.stringify(data)) && fill(parts[name], content());
  const load = loader(
    () => get("overview"),
    (overview) => {
      const { trade, ...figures } = overview, step = nextStep(overview);
      draw("next", [step, overview.set_aside, overview.release], () => [setAsideNotice(overview.set_aside), nextCard(step)]);
      draw("figures", figures, () => [tiles(overview), h("div.pair", unknownByDay(overview), rightByRelease(overview)), h("div.pair", busiest(overview), weakest(overview))]);
      draw("trade", [overview.release, trade], () => trade && tradeCard(trade, overview.min_precision));
    },
  );

  function update(changed) {
    if (changed) loadedAt = 0;
    if (fetching || Date.now() - loadedAt < RELOAD_MILLISECONDS) return;
    loadedAt = Date.now();
    fetching = load().finally(() => (fetching = null));
  }

  return { element: h("div.overview.stack.wide-gaps", heading("Overview"), Object.values(parts)), update };
}

/** Choose the next thing worth doing, as [title, why, the button's text, where it leads]. */
function nextStep({ labels, needed, weakest: [weak] }) {
  const { pending, taught, inbox, open, unsurveyed } = app.state;
  const teach = (why) => ["Label some traffic", why, "Teach", "#teach"];
  if (pending > taught || (taught > 0 && (labels + taught >= needed || taught >= inbox))) return ["Grow", `${counted(pending, "example")} can be learnt. Until then, the answers stay as they are.`, "Grow…"];
  if (!inbox) return ["Gather traffic", "The model can be measured and mended only on the requests that it really gets."];
  if (labels < needed && inbox >= needed) return teach(`Nobody knows yet how often the answers are right. ${needed} labels give a first figure, and about ${ENOUGH_LABELS} mend the most mistakes.`);
  if (open) return [`Review ${counted(open, "candidate")}`, "Each is a group of similar requests, and may be a class that the model lacks.", "Review", "#candidates"];
  if (unsurveyed >= Math.max(5, inbox / 10)) return ["Look for candidates", `${counted(unsurveyed, "input")} came since the last look.`, "Look", "#candidates"];
  if (labels < ENOUGH_LABELS || !weak) return teach(`The model has learnt ${counted(labels, "label")} of traffic. More mend mistakes, and narrow the figures below.`);
  return [`Check the examples of ${weak.label}`, `Only ${rounded(weak.recall)} of its held-out examples are answered right.`, "Open", classHash(weak.label)];
}

function nextCard([title, why, verb, hash]) {
  const go = verb && (hash ? h("a.button.primary", { href: hash }, verb) : button(verb, () => askToGrow(), ".primary"));
  return h("section.card.next.row.spread", h("div", h("small", "Next"), h("h2", title), h("p", why), !verb && howToRecord()), go);
}

function tiles({ counted: source, total, unknown, on_traffic, labels }) {
  const tile = (title, figure, note) => h("div.card.tile", h("h2", title), h("strong", figure), h("small.muted", note));
  const estimate = (title, share, note) => tile(title, rounded(share?.value), share ? `${interval(share)}, ${note}` : "Needs labelled traffic");
  const of = source === "requests" ? `of ${counted(total, "request")} in 30 days` : total ? "of the inbox's unlabelled inputs" : "No traffic yet";
  return h(
    "div.tiles",
    tile("Unknown", rounded(total ? unknown / total : null), of),
    estimate("Answered right", on_traffic?.answered_right, "on the inbox"),
    estimate("Right when it names a class", on_traffic?.precision, "on the inbox"),
    tile("Labels of traffic", number(labels), `and ${counted(app.state.inbox, "input")} in the inbox`),
  );
}

const card = (title, about, content, otherwise) => h("section.card", h("h2", title), content ? [h("p.muted", about), content] : h("p.muted.none", otherwise));

function unknownByDay({ days }) {
  const today = Math.floor(Date.now() / DAY_MILLISECONDS), first = Math.min(today - FEWEST_DAYS + 1, Date.parse(days[0]?.day) / DAY_MILLISECONDS);
  const point = (_, place) => {
    const date = new Date((first + place) * DAY_MILLISECONDS), counts = days.find(({ day }) => day === date.toISOString().slice(0, 10));
    const caption = date.toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" }), value = counts && counts.unknown / counts.requests;
    return { caption, value, title: counts && `${caption}: ${rounded(value)} of ${counted(counts.requests, "request")}` };
  };
  const chart = days.length > 0 && barChart(Array.from({ length: Math.max(today, Date.parse(days.at(-1).day) / DAY_MILLISECONDS) - first + 1 }, point));
  return card("Unknown, by day", "The share of all requests that got no class.", chart, app.state.recording === "inbox" ? "No request has come yet." : "Requests are counted by a server that runs with --record.");
}

function rightByRelease({ releases, needed }) {
  const point = ({ release, on_traffic: { answered_right: share, labels } }) => ({
    ...share,
    caption: releases.length > 5 ? `${release}` : `Release ${release}`,
    title: `Release ${release}: ${rounded(share.value)} (${interval(share)}), by ${counted(labels, "label")}`,
  });
  const about = "On the inbox, with 95% intervals. A server keeps only its doubtful requests, so all traffic is easier.";
  return card("Answered right, by release", about, releases.length > 0 && intervalChart(releases.map(point)), `This starts once a grow has learnt ${needed} labels from Teach.`);
}

function busiest({ busiest: classes, total, counted: source }) {
  const rows = classes.map(([label, count]) => [classLink(label), h("span.meter", bar(count / classes[0][1]), rounded(count / total))]);
  return card("Busiest classes", source === "requests" ? "Among the requests of 30 days." : "Among the inbox's unlabelled inputs.", rows.length > 0 && table(["Class", ">Share"], rows), "No request has got a class yet.");
}

function weakest({ weakest: classes }) {
  const rows = classes.map(({ label, recall, held_out }) => [classLink(label), number(held_out), meter(recall)]);
  return card("Weakest classes", "On their examples that were held out of training.", rows.length > 0 && table(["Class", "~Held out", ">Right"], rows), "No held-out example is answered wrongly.");
}

function tradeCard({ points, current, is_traffic }, minPrecision) {
  const now = points.findIndex((point) => point.min_confidence === current);
  const said = (point) => `${rounded(point.answered)} gets a class${point.precision ? `, and ${rounded(point.precision.value)} of that is right (${interval(point.precision)})` : ""}`;
  const least = (point) => (point.min_confidence ? rounded(point.min_confidence) : "Any");
  const shown = points.map((point) => ({ ...point, caption: least(point), title: `${least(point)}: ${said(point)}` }));
  const slider = h("input", { type: "range", min: 0, max: points.length - 1, value: now, oninput: () => draw() });
  const chart = h("div"), outcome = h("p.outcome", { role: "status" }), value = h("strong");
  const use = button("Use this…", () => askToGrow(points[slider.value].min_confidence), ".primary");

  function draw() {
    const point = points[slider.value], isNow = Number(slider.value) === now;
    fill(chart, tradeChart(shown, Number(slider.value)));
    fill(value, (slider.ariaValueText = least(point)));
    fill(outcome, `${isNow ? "Now" : "With that"}, ${said(point)}.`);
    use.disabled = isNow;
  }

  draw();
  const basis = is_traffic ? "The figures are for the inbox, from its labelled inputs." : "These figures are of the examples, and real traffic scores lower. Label some under Teach first.";
  const legend = h("p.legend.muted", h("span.key.member"), "right, of those given", h("span.key.second"), "gets a class");
  const controls = h(
    "div.stack",
    h("p.muted", `A model that must be surer answers unknown more often, and is wrong less often. ${basis}`),
    minPrecision > 0 && h("p.muted", `The project now asks that ${rounded(minPrecision)} of the answers be right. A choice here takes the place of that.`),
    h("label.field", h("span", "Least confidence: ", value), slider),
    outcome,
    h("div", use),
  );
  return h("section.card", h("h2", "Answering, or being right"), h("div.pair", controls, h("div", chart, legend)));
}
