// A proposal and the statements behind one reason, as a small graph.

import { shortened, svg } from "./common.js";
import { entityAddress, part } from "./terms.js";

const [WIDTH, HEIGHT, LETTER, PILL] = [760, 250, 6.9, 13];
const ENDS = [[110, 218], [650, 218]];
const SLOTS = [30, 124].flatMap((y) => [110, 245, 380, 515, 650].map((x) => [x, y]));

// A date is learnt by its year, so the two are one node here.
function shownAs({ term, label }) {
  const year = /^"(-?\d+)[^"]*"\^\^<[^>]*#(date|dateTime|gYear|gYearMonth|integer)>$/.exec(term);
  return year ? { term: `"${year[1]}"`, label: year[1] } : { term, label };
}

function graphOf(proposal, statements) {
  const nodes = new Map();
  const edges = new Map();
  const node = (named) => {
    const { term, label } = shownAs(named);
    if (!nodes.has(term)) nodes.set(term, { term, title: label, label: shortened(label, 24) });
    return nodes.get(term);
  };
  const link = (from, relation, to, kind) => {
    const key = [from.term, relation.term, to.term].join(" ");
    if (!edges.has(key)) edges.set(key, { from, to, kind, label: shortened(relation.label, 22) });
  };
  const subject = node(part(proposal, "subject"));
  const target = node(part(proposal, proposal.key ? "value" : "object"));
  link(subject, part(proposal, proposal.key ? "key" : "predicate"), target, "proposed");
  if (proposal.key) {
    const kind = proposal.statement_verdict === "pending" ? "proposed" : "given";
    link(subject, part(proposal, "predicate"), node(part(proposal, "object")), kind);
  }
  for (const { subject, predicate, object } of statements) link(node(subject), predicate, node(object), "given");
  // A qualifier is drawn only where it ties its statement to something else in the picture.
  const values = statements.flatMap(({ qualifiers }) => [...new Set(qualifiers.map(([, value]) => shownAs(value).term))]);
  for (const { subject, qualifiers } of statements) {
    for (const [key, value] of qualifiers) {
      const { term } = shownAs(value);
      const isShared = values.indexOf(term) !== values.lastIndexOf(term) && nodes.size < 7;
      if (nodes.has(term) || isShared) link(node(subject), key, node(value), "qualifier");
    }
  }
  return { nodes: [...nodes.values()], edges: [...edges.values()], ends: [...new Set([subject, target])] };
}

const halfWidth = ({ label }) => (label.length * LETTER) / 2 + 12;
const along = ({ from, to }, share) => [0, 1].map((axis) => from.at[axis] + share * (to.at[axis] - from.at[axis]));
const within = ([x, y], [otherX, otherY], width, height) => Math.abs(x - otherX) < width && Math.abs(y - otherY) < height;
const side = ({ from, to }, { at }) =>
  Math.sign((to.at[0] - from.at[0]) * (at[1] - from.at[1]) - (to.at[1] - from.at[1]) * (at[0] - from.at[0]));
const straddles = (edge, other) => side(edge, other.from) * side(edge, other.to) < 0;

function untidiness({ nodes, edges }) {
  let total = 0;
  for (const node of nodes) {
    for (const other of nodes) total += 50 * (node !== other && within(node.at, other.at, halfWidth(node) + halfWidth(other) + 8, 30));
  }
  for (const edge of edges) {
    const middle = along(edge, 0.5);
    total += (Math.hypot(edge.from.at[0] - edge.to.at[0], edge.from.at[1] - edge.to.at[1]) / 260) ** 2;
    for (const node of nodes) {
      total += 20 * within(middle, node.at, halfWidth(node) + halfWidth(edge), 22);
      if (node === edge.from || node === edge.to) continue;
      total += 20 * [0.2, 0.35, 0.65, 0.8].some((share) => within(along(edge, share), node.at, halfWidth(node), 20));
    }
    for (const other of edges.filter((other) => other !== edge)) {
      total += 8 * within(middle, along(other, 0.5), halfWidth(edge) + halfWidth(other) - 16, 16);
      total += 1.5 * (straddles(edge, other) && straddles(other, edge));
    }
  }
  return total;
}

// The proposal's ends stay at the bottom. The other nodes swap places for as long as that tidies the picture.
function layOut(graph) {
  graph.ends.forEach((node, at) => (node.at = ENDS[at]));
  const free = graph.nodes.filter((node) => !graph.ends.includes(node));
  const tried = (order) => (free.forEach((node, at) => (node.at = order[at % order.length])), untidiness(graph));
  const results = [1, 3, 7, 9].map((stride) => {
    let order = SLOTS.map((_, at) => SLOTS[(at * stride) % SLOTS.length]);
    let [least, before] = [tried(order), Infinity];
    while (least < before) {
      before = least;
      for (let one = 0; one < Math.min(free.length, order.length); one += 1) {
        for (let other = one + 1; other < order.length; other += 1) {
          const swapped = order.with(one, order[other]).with(other, order[one]);
          const cost = tried(swapped);
          if (cost < least) [least, order] = [cost, swapped];
        }
      }
    }
    return { least, order };
  });
  tried(results.sort((one, other) => one.least - other.least)[0].order);
}

function rim(node, [x, y]) {
  const [dx, dy] = [x - node.at[0], y - node.at[1]];
  const share = Math.min((halfWidth(node) + 3) / Math.abs(dx), (PILL + 3) / Math.abs(dy));
  return [node.at[0] + dx * share, node.at[1] + dy * share];
}

function arrow(edge, edges) {
  const { from, to, kind, label } = edge;
  if (from === to) return [null, svg(`text.edge.${kind}`, { x: from.at[0], y: from.at[1] - 20 }, `↻ ${label}`)];
  const parallel = edges.filter((other) => [from, to].includes(other.from) && [from, to].includes(other.to) && other.from !== other.to);
  const bend = (parallel.indexOf(edge) - (parallel.length - 1) / 2) * 56 * (from === parallel[0].from ? 1 : -1);
  const angle = Math.atan2(to.at[1] - from.at[1], to.at[0] - from.at[0]);
  const [x, y] = along(edge, 0.5);
  const control = [x - bend * Math.sin(angle), y + bend * Math.cos(angle)];
  const [start, end] = [rim(from, control), rim(to, control)];
  const middle = [0, 1].map((axis) => (start[axis] + 2 * control[axis] + end[axis]) / 4);
  const heading = (Math.atan2(end[1] - control[1], end[0] - control[0]) * 180) / Math.PI;
  return [
    svg(
      `g.link.${kind}`,
      {},
      svg("path", { d: `M${start} Q${control} ${end}` }),
      svg("polygon", { points: "1,0 -9,-4 -9,4", transform: `translate(${end}) rotate(${heading})` }),
    ),
    svg(`text.edge.${kind}`, { x: middle[0], y: middle[1] }, label),
  ];
}

function pill(node, isEnd) {
  const [[x, y], half] = [node.at, halfWidth(node)];
  return svg(
    isEnd ? "a.node.end" : "a.node",
    { href: node.term.startsWith('"') ? null : entityAddress(node.term) },
    svg("title", {}, node.title),
    svg("rect", { x: x - half, y: y - PILL, width: 2 * half, height: 2 * PILL, rx: node.term.startsWith('"') ? 3 : PILL }),
    svg("text", { x, y }, node.label),
  );
}

export function picture(proposal, statements) {
  const graph = graphOf(proposal, statements);
  layOut(graph);
  const arrows = graph.edges.map((edge) => arrow(edge, graph.edges));
  const top = Math.min(...graph.nodes.map((node) => node.at[1]));
  const shift = (SLOTS[0][1] - top) / 2;
  return svg(
    "svg",
    { viewBox: `0 ${-shift} ${WIDTH} ${HEIGHT}`, role: "group", "aria-label": "The proposal, dashed, and the statements that support it" },
    arrows.map(([line]) => line),
    arrows.map(([, label]) => label),
    graph.nodes.map((node) => pill(node, graph.ends.includes(node))),
  );
}
