// Calibration, and precision against yield.

import { $, count, get, h, load, percent, svg } from "./common.js";

const [LEFT, TOP, WIDE, HIGH] = [56, 14, 420, 280];
const x = (share) => LEFT + share * WIDE;
const y = (share) => TOP + (1 - share) * HIGH;

function chart(across, up, ...marks) {
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg("path.grid", { d: `M${x(0)},${y(share)} H${x(1)} M${x(share)},${y(0)} V${y(1)}` }),
    svg("text.tick", { x: x(0) - 22, y: y(share) }, percent(share)),
    svg("text.tick", { x: x(share), y: y(0) + 15 }, percent(share)),
  ]);
  return svg(
    "svg.chart",
    { viewBox: "0 0 500 340", role: "img", "aria-label": `${up} against ${across}` },
    ticks,
    svg("text.axis", { x: x(0.5), y: y(0) + 36 }, across),
    svg("text.axis", { transform: `translate(9 ${y(0.5)}) rotate(-90)` }, up),
    marks,
  );
}

function series(number, points, place, describe, isJoined = true) {
  return svg(
    `g.series.tone${number}`,
    {},
    isJoined && svg("polyline", { points: points.map(place).join(" ") }),
    points.map((point) => {
      const [cx, cy] = place(point);
      const interval = "low" in point && svg("path.interval", { d: `M${cx},${y(point.low)} V${y(point.high)}` });
      return [interval, svg("circle", { cx, cy, r: isJoined ? 3.5 : 5.5 }, svg("title", {}, describe(point)))];
    }),
  );
}

const legend = (names) => h("p.legend", {}, names.map((name, at) => name && h(`span.tone${at}`, {}, name)));

function calibration({ rehearsal, decisions, missing_share }) {
  const place = (point) => [x(point.stated), y(point.true)];
  const describe = (point) => `${count(point.count)} stated at ${percent(point.stated)}: ${percent(point.true)} true`;
  const names = [0, 1].map((at) => Object.keys(rehearsal)[at]).map((kind) => kind && `${kind} in rehearsal`);
  return h(
    "figure.card",
    { id: "calibration" },
    h("h2", {}, "Calibration"),
    chart(
      "Stated confidence",
      "Share that is true",
      svg("path.ideal", { d: `M${x(0)},${y(0)} L${x(1)},${y(1)}` }),
      Object.values(rehearsal).map((curves, at) => series(at, curves.calibration, place, describe)),
      series(2, decisions, place, describe, false),
    ),
    legend([...names, decisions.length > 0 && "your decisions"]),
    h(
      "figcaption",
      {},
      "On the diagonal, a confidence means what it says. Bars are 95% intervals. ",
      missing_share && `The rehearsal assumes that the graph lacks ${percent(missing_share)} of what is true, and the confidences were fitted to it, so your decisions are the independent test.`,
    ),
  );
}

function precisionAndYield({ rehearsal }) {
  const place = (point) => [x(point.recall), y(point.precision)];
  const describe = (point) => `At ${percent(point.threshold)} or more: ${percent(point.precision)} true, ${percent(point.recall)} found`;
  const halfway = (curves) => curves.yield.find(({ threshold }) => threshold === 0.5);
  const ring = (point, at) => point && svg(`circle.ring.tone${at}`, { cx: place(point)[0], cy: place(point)[1], r: 8 });
  const names = Object.entries(rehearsal).map(([kind, curves]) => (halfway(curves) ? `${kind}. ${describe(halfway(curves))}` : kind));
  return h(
    "figure.card",
    { id: "yield" },
    h("h2", {}, "Precision against yield"),
    chart(
      "Yield: share of the hidden that is found",
      "Precision",
      Object.values(rehearsal).map((curves, at) => [
        series(at, curves.yield, place, describe),
        ring(halfway(curves), at),
      ]),
    ),
    legend(names),
    h("figcaption", {}, Object.keys(rehearsal).length ? "In rehearsal, with a tenth of the graph hidden. Each point is a least confidence, with a ring at 50%: a lower one finds more, and more of it is wrong." : "There is no rehearsal to plot."),
  );
}

function outlook({ pending }) {
  const row = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  const rows = pending.map((above) =>
    row("td", [`${percent(above.threshold)} or more`, count(above.count), count(Math.round(above.right)), percent(above.count ? above.right / above.count : null)]),
  );
  return h("div.card", {}, h("h2", {}, "What is left to review"), h("table", {}, row("th", ["Confidence", "Proposals", "Expected to be true", "Expected precision"]), rows));
}

export function showPlots() {
  load($("plots-page"), async () => {
    const [plots] = await Promise.all([get("plots"), get("state")]);
    return [
      h("div.columns", {}, calibration(plots), precisionAndYield(plots)),
      outlook(plots),
      h("p.quiet", {}, "To see a question's box as qualifiers are added, go to ", h("a", { href: "#ask" }, "Ask"), "."),
    ];
  });
}
