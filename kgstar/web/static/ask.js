// A question's answers, and its box as each qualifier is added.

import { $, fill, get, h, load, percent, post, shortened, svg } from "./common.js";
import { entity, score } from "./terms.js";

const [WIDTH, HEIGHT, EDGE] = [560, 400, 26];
const TONES = 5;
const form = $("question");

function addPair([key, value] = ["", ""]) {
  const input = (name, text) => h("input", { placeholder: name, "aria-label": name, value: text, required: "" });
  const remove = () => (line.remove(), form.requestSubmit());
  const line = h("div.line", {}, input("Key", key), input("Value", value), h("button.plain", { type: "button", onclick: remove }, "Remove"));
  $("pairs").append(line);
}

function scale({ steps, points }, axis, size) {
  const edges = steps.flatMap(({ centre, half_width }) => [centre[axis] - half_width[axis], centre[axis] + half_width[axis]]);
  const all = [...edges, ...points.map(({ at }) => at[axis])];
  const [low, high] = [Math.min(...all), Math.max(...all)];
  return (value) => EDGE + ((value - low) / (high - low || 1)) * (size - 2 * EDGE);
}

function boxes(region) {
  const [x, y] = [scale(region, 0, WIDTH), scale(region, 1, HEIGHT)];
  const named = new Set(region.steps.toReversed().flatMap(({ nearest }) => nearest.map(({ term }) => term)));
  const taken = [];
  const labels = [...named].map((term) => {
    const { at, label } = region.points.find((point) => point.term === term);
    const place = { x: Math.min(Math.max(x(at[0]), 70), WIDTH - 70), y: y(at[1]) - 12 };
    if (taken.some((other) => Math.abs(other.x - place.x) < 125 && Math.abs(other.y - place.y) < 14)) return null;
    taken.push(place);
    return svg("text.edge", place, shortened(label, 22));
  });
  return svg(
    "svg.chart",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "The question's box at each step" },
    region.steps.map(({ centre: [cx, cy], half_width: [dx, dy] }, at) =>
      svg(`rect.box.tone${at % TONES}`, { x: x(cx - dx), y: y(cy - dy), width: x(cx + dx) - x(cx - dx), height: y(cy + dy) - y(cy - dy), rx: 3 }),
    ),
    region.points.map(({ at, term, label }) =>
      svg(named.has(term) ? "circle.point.near" : "circle.point", { cx: x(at[0]), cy: y(at[1]), r: named.has(term) ? 4 : 3 }, svg("title", {}, label)),
    ),
    labels,
  );
}

function step({ qualifier, size, nearest }, at) {
  return h(
    `div.step.tone${at % TONES}`,
    {},
    h("p", {}, h("b", {}, qualifier ? `+ ${qualifier.join(" ")}` : "No qualifiers"), at > 0 && h("span.quiet", {}, ` mean width ${percent(size)} of the first`)),
    nearest.map((near) => h("div.proposal", {}, score({ confidence: near.belief, verdict: "pending" }), entity(near))),
  );
}

form.add.onclick = () => addPair();
form.onsubmit = (event) => {
  event.preventDefault();
  const q = [...$("pairs").children].map((line) => [...line.querySelectorAll("input")].map((input) => input.value));
  const question = { s: form.s.value, p: form.p.value, q };
  if (!$("region").querySelector("svg")) fill($("region"), h("p.empty", {}, "Loading the model…"));
  load($("region"), async () => {
    const [region, { answers }] = await Promise.all([post("region", question), post("predict", { ...question, top: 5 })]);
    const caption = `A projection: dimensions ${region.axes.join(" and ")} of ${region.model}'s ${region.dimensions}, the two that best tell these entities apart. A point inside a box here may be far from it in the others. A qualifier moves the box, and can narrow or widen it. The mean width is over all dimensions.`;
    return h(
      "div.columns",
      {},
      h("figure.card", {}, h("h2", {}, "The box, as qualifiers are added"), boxes(region), h("figcaption", {}, caption)),
      h(
        "div",
        {},
        h("div.card", {}, h("h2", {}, "Nearest entities, by the embedding alone"), region.steps.map(step)),
        h("div.card", { id: "answers" }, h("h2", {}, "New answers, with evidence"), answers.map((answer) => h("div.proposal", {}, score({ ...answer, verdict: "pending" }), entity(answer)))),
      ),
    );
  });
};

export async function showAsk() {
  if (form.s.value) return;
  const [{ question }] = await Promise.all([get("example"), get("state")]);
  if (!question || form.s.value) return;
  [form.s.value, form.p.value] = [question.s, question.p];
  question.q.forEach(addPair);
  form.requestSubmit();
}
