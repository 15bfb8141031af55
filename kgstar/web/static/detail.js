// One proposal: what it claims, why, and what the graph already says.

import { $, count, fill, h, percent } from "./common.js";
import { picture } from "./picture.js";
import { MARKS, claim, proposalLine, statement } from "./terms.js";

const KINDS = { rule: "Rule", peers: "Peers", overlap: "Overlap", likeness: "Likeness", embedding: "Embedding" };
let current = null;

export function drawReason(number) {
  if (!current?.reasons[number] || !$("picture")) return;
  document.querySelectorAll(".reason").forEach((card, at) => card.classList.toggle("drawn", at === number));
  fill($("picture"), picture(current, current.reasons[number].statements));
}

export function detail(proposal, command) {
  current = proposal;
  const { reasons, known, known_count, related } = proposal;
  const drawn = Math.max(reasons.findIndex((reason) => reason.statements.length), 0);
  const strongest = Math.max(...reasons.map((reason) => Math.abs(reason.effect)), 0.01);
  const button = (name, key, label) => h(`button.${name}`, { onclick: () => command(key) }, label, " ", h("kbd", {}, key));
  return [
    h(
      "div.head",
      {},
      h(
        "div",
        {},
        h("p.eyebrow", {}, kind(proposal)),
        h("h1", {}, claim(proposal)),
        proposal.description && h("p.quiet", {}, `${proposal.subject_label}: ${proposal.description}`),
      ),
      h("div.confidence", {}, h("b", {}, percent(proposal.confidence)), correction(proposal)),
    ),
    h(
      "div.line.actions",
      {},
      button("accept", "a", "Accept"),
      button("reject", "r", "Reject"),
      button("plain", "u", "Undo last"),
      proposal.verdict !== "pending" && [verdict(proposal), proposal.decided && button("plain", "x", "Withdraw")],
    ),
    reasons.length > 0
      ? [
          h("figure", { id: "picture" }, picture(proposal, reasons[drawn].statements)),
          h("h2", {}, "Why"),
          reasons.map((reason, at) => reasonCard(reason, at, at === drawn, strongest)),
        ]
      : h("p.quiet", {}, "This is from an earlier run, whose reasons are not kept."),
    known.length > 0 && [
      h("h2", {}, proposal.key ? "The statement as the graph has it" : "The graph already says"),
      known.map(statement),
      known_count > known.length && h("p.quiet", {}, `and ${count(known_count - known.length)} more`),
    ],
    related.length > 0 && [h("h2", {}, "Also proposed for this statement"), related.map(proposalLine)],
  ];
}

function kind({ key, statement_verdict }) {
  if (!key) return "Proposed statement";
  if (statement_verdict !== "pending") return "Proposed qualifier";
  return "Proposed qualifier of a proposed statement: accepting it accepts both";
}

function correction({ confidence, stated }) {
  const same = percent(confidence) === percent(stated);
  return h("span.quiet", {}, same ? "confidence" : `${percent(stated)} before your decisions`);
}

function verdict({ verdict, decided, reviewer }) {
  const when = decided ? new Date(decided).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "with its statement";
  return h(`span.verdict.${verdict}`, {}, `${MARKS[verdict]} ${verdict} ${when}${reviewer ? ` by ${reviewer}` : ""}`);
}

function reasonCard({ kind, effect, summary, statements }, at, isDrawn, strongest) {
  const bar = h("span.bar", {}, h("span", { style: { width: `${(100 * Math.max(effect, 0)) / strongest}%` } }));
  const title = "How far the log odds would fall without this kind of evidence";
  return h(
    isDrawn ? "div.reason.drawn" : "div.reason",
    { onclick: () => drawReason(at) },
    h("div.kind", {}, h("kbd", {}, at + 1), " ", KINDS[kind] ?? kind),
    h("div", {}, h("p", {}, summary[0].toUpperCase() + summary.slice(1)), statements.map(statement)),
    h("span.score", { title }, `${effect < 0 ? "−" : "+"}${Math.abs(effect).toFixed(1)}`, bar),
  );
}
