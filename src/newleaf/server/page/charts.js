// Small charts of shares. Each point has its figures as a tooltip, and the chart has them all as its label.

import { h, rounded } from "./dom.js";

const WIDTH = 460, HEIGHT = 190, LEFT = 42, RIGHT = 10, TOP = 12, BOTTOM = 26, MOST_CAPTIONS = 6;

/** Draw the axes for shares from `low` to `high`. Each point has a `caption` and a `title`. `draw` gets the scales, and the width that a point has. */
function chart(points, low, high, draw, mostCaptions = MOST_CAPTIONS) {
  const width = (WIDTH - LEFT - RIGHT) / points.length, every = Math.ceil(points.length / mostCaptions);
  const x = (place) => LEFT + (place + 0.5) * width;
  const y = (share) => TOP + ((high - share) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const rule = (share) => [h("line.rule", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) }), h("text.scale", { x: LEFT - 6, y: y(share) + 4 }, rounded(share))];
  const caption = (point, place) => (points.length - 1 - place) % every === 0 && h("text", { x: Math.min(x(place), WIDTH - 24), y: HEIGHT - 6 }, point.caption);
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": points.map((point) => point.title).filter(Boolean).join(". ") };
  return h("svg.chart", attributes, [low, (low + high) / 2, high].map(rule), points.map(caption), draw(x, y, width));
}

// Where an axis starts: the lowest share rounded down to a multiple of 20%, and at most 80%.
const fifthBelow = (shares) => Math.min(0.8, Math.floor(5 * Math.min(...shares)) / 5);

/** A point with no `value` leaves a gap. */
export function barChart(points) {
  const high = Math.max(0.1, Math.ceil(10 * Math.max(...points.map((point) => point.value ?? 0))) / 10);
  return chart(points, 0, high, (x, y, width) =>
    points.map(({ value, title }, place) => {
      const thick = Math.min(0.7 * width, 34), height = Math.max(1.5, y(0) - y(value));
      return value != null && h("rect", { x: x(place) - thick / 2, y: y(0) - height, width: thick, height, rx: 2 }, h("title", title));
    }),
  );
}

/** Each point has a `value` between `low` and `high`. */
export function intervalChart(points) {
  return chart(points, fifthBelow(points.map((point) => point.low)), 1, (x, y) => [
    h("polyline", { points: points.map(({ value }, place) => `${x(place)},${y(value)}`).join(" ") }),
    points.map(({ value, low, high, title }, place) =>
      h("g", h("title", title), h("line.interval", { x1: x(place), x2: x(place), y1: y(low), y2: y(high) }), h("circle", { cx: x(place), cy: y(value), r: 4.5 })),
    ),
  ]);
}

/** Each point has the share that is `answered`, and perhaps the `precision` of that, with its interval. */
export function tradeChart(points, chosen) {
  const lowest = fifthBelow(points.flatMap((point) => [point.answered, point.precision?.low ?? 1]));
  const draw = (x, y, width) => {
    const line = (share) => points.flatMap((point, place) => (share(point) == null ? [] : [`${x(place)},${y(share(point))}`]));
    const dot = (kind, share) => share != null && h(`circle${kind}`, { cx: x(chosen), cy: y(share), r: 4.5 });
    return [
      h("rect.chosen", { x: x(chosen) - width / 2, y: y(1), width, height: y(lowest) - y(1) }),
      h("polygon", { points: [...line((point) => point.precision?.high), ...line((point) => point.precision?.low).reverse()].join(" ") }),
      h("polyline", { points: line((point) => point.precision?.value).join(" ") }),
      h("polyline.second", { points: line((point) => point.answered).join(" ") }),
      dot("", points[chosen].precision?.value),
      dot(".second", points[chosen].answered),
    ];
  };
  return chart(points, lowest, 1, draw, points.length);
}
