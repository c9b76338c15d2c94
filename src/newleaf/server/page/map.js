// The inbox among the known classes. Near means alike; the axes mean nothing.

import { app, get } from "./api.js";
import { counted, fill, h } from "./dom.js";

// LETTER and LINE are about the width of a caption's letter and the height of its line. COLOURS counts the .colourN classes.
const WIDTH = 440, HEIGHT = 480, MARGIN = 22, LETTER = 7.2, LINE = 15, COLOURS = 8;

export function mapView() {
  const picture = h("div.map");
  const legend = h("p.legend.muted", h("span.key.class"), "known class", h("span.key.member"), "candidate", h("span.key"), "other input");
  const keys = h("p.muted.keys", h("kbd", "j"), h("kbd", "k"), " next, previous ", h("kbd", "n"), " name ", h("kbd", "u"), " undo");
  const element = h("section.card.side", h("h2", "Map"), h("p.muted", "Inputs that are alike lie close together."), picture, legend, keys);
  let points, loaded, drawn, loading = false, current, open, places = new Map(), placesOf;

  /** Keep the old places unless there is a new point or release. The server lays out each reply anew, so a decision would turn the map. */
  function steadied(fresh, release) {
    const key = (point) => `${point.kind} ${point.name}`;
    if (placesOf === release && fresh.every((point) => places.has(key(point)))) return fresh.map((point) => ({ ...point, ...places.get(key(point)) }));
    [places, placesOf] = [new Map(fresh.map(({ x, y, ...point }) => [key(point), { x, y }])), release];
    return fresh;
  }

  async function update(currentId, openCandidates) {
    [current, open] = [currentId, openCandidates];
    const { release, job } = app.state;
    const wanted = `${release} ${job?.id} ${open.map((candidate) => candidate.version)}`;
    if (wanted !== loaded && !loading && !job?.running) {
      [loading, loaded] = [true, wanted];
      if (!points) fill(picture, h("p.muted", "Drawing…"));
      try {
        [points, drawn] = [steadied(await get("map"), release), null];
      } catch (error) {
        fill(picture, h("p.problem", `The map could not be drawn. ${error.message}`));
      }
      loading = false;
    }
    if (points && drawn !== `${current}`) fill(picture, draw(points, (drawn = `${current}`), open));
  }

  return { element, update };
}

function draw(points, current, open) {
  const placed = points.map((p) => ({ ...p, x: MARGIN + p.x * (WIDTH - 2 * MARGIN), y: MARGIN + p.y * (HEIGHT - 2 * MARGIN) }));
  const dot = (point, kind, r) => h(`circle${kind}`, { cx: point.x, cy: point.y, r }, h("title", point.name));
  const boxes = [];
  // A name is left out where it would cover another, so those that matter most come first.
  const caption = (text, { x, y }, kind) => {
    const short = [...text].length > 22 ? `${[...text].slice(0, 21).join("")}…` : text;
    const half = (short.length * LETTER * (kind === ".current" ? 1.4 : 1.1)) / 2 + 6;
    const box = { x: Math.min(Math.max(x, half), WIDTH - half), y: y - 9, half };
    if (boxes.some((other) => Math.abs(other.x - box.x) < other.half + half && Math.abs(other.y - box.y) < LINE)) return null;
    boxes.push(box);
    return h(`text${kind}`, { x: box.x, y: box.y }, short);
  };
  const quantile = (values, share) => values.sort((a, b) => a - b)[Math.floor(share * values.length)];
  const groups = open
    .map((group) => ({ ...group, members: placed.filter((point) => point.candidate === group.id) }))
    .filter((group) => group.members.length)
    .map((group) => ({ ...group, x: quantile(group.members.map((p) => p.x), 0.5), y: quantile(group.members.map((p) => p.y), 0.15) }))
    .sort((a, b) => (b.id === current) - (a.id === current));
  const focus = groups[0] ?? { x: WIDTH / 2, y: HEIGHT / 2 };
  const distance = (point) => Math.hypot(point.x - focus.x, point.y - focus.y);
  const classes = placed.filter((point) => point.kind === "class").sort((a, b) => distance(a) - distance(b));
  const captions = [
    groups.map((group) => caption(group.name, group, group.id === current ? ".current" : ".candidate")),
    classes.slice(0, groups.length ? 12 : 60).map((point) => caption(point.name, point, "")),
  ];
  return h(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${counted(groups.length, "candidate")} among ${counted(classes.length, "class")}` },
    placed.filter((point) => point.kind === "input" && !point.candidate).map((point) => dot(point, "", 2)),
    classes.map((point) => dot(point, ".class", 3.5)),
    groups.toReversed().map((group) =>
      h(
        `g.colour${group.id.slice(1) % COLOURS}${group.id === current ? ".current" : ""}`,
        { onclick: () => (location.hash = `candidates/${group.id}`) },
        group.members.map((point) => dot(point, ".member", group.id === current ? 3.6 : 2.8)),
      ),
    ),
    captions,
  );
}
