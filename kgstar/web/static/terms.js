// Terms, statements and proposals as elements.

import { h, percent } from "./common.js";

export const MARKS = { accepted: "✓", rejected: "✕" };
export const entityAddress = (term) => `#entity?${new URLSearchParams({ term })}`;
export const part = (proposal, role) => ({ term: proposal[role], label: proposal[`${role}_label`] });

export function entity({ term, label }) {
  if (!term || term.startsWith('"') || term.startsWith("<<")) return h("bdi.literal", { title: term }, label);
  return h("a.entity", { href: entityAddress(term), title: term }, h("bdi", {}, label));
}

export const relation = ({ term, label }) => h("bdi.relation", { title: term }, label);
const unlinked = ({ label }) => h("bdi.name", {}, label);

export function statement({ subject, predicate, object, qualifiers, more_qualifiers, claimed }) {
  return h(
    "div.statement",
    {},
    [entity(subject), " ", relation(predicate), " ", entity(object), " "],
    qualifiers.map(([key, value]) => [h("span.pair", {}, relation(key), " ", entity(value)), " "]),
    more_qualifiers > 0 && h("span.pair", {}, `and ${more_qualifiers} more`),
    claimed && h("span.tag", {}, "only quoted"),
  );
}

export function claim(proposal, linked = true) {
  const node = (role) => (linked ? entity : unlinked)(part(proposal, role));
  return [
    h("span.triple", {}, node("subject"), " ", relation(part(proposal, "predicate")), " ", node("object")),
    " ",
    proposal.key && h("span.pair.proposed", {}, "+ ", relation(part(proposal, "key")), " ", node("value")),
  ];
}

export function score({ confidence, verdict }) {
  const bar = h("span.bar", {}, h("span", { style: { width: `${100 * (confidence ?? 0)}%` } }));
  if (verdict === "pending") return h("span.score", {}, percent(confidence), bar);
  return h(`span.score.${verdict}`, { role: "img", "aria-label": verdict, title: verdict }, MARKS[verdict]);
}

export const proposalLine = (proposal) =>
  h("div.proposal", {}, score(proposal), h("span", {}, claim(proposal)), h("a", { href: `#review?id=${proposal.id}` }, "Open"));
