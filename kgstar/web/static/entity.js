// All that the graph and the proposals say about one entity.

import { $, count, fill, get, h, load } from "./common.js";
import { entityAddress, proposalLine, statement } from "./terms.js";

const PLACES = { subject: "Statements about it", object: "Statements that point to it", value: "As a qualifier's value" };

$("lookup").onsubmit = (event) => {
  event.preventDefault();
  location.hash = entityAddress($("lookup").term.value);
};

function section(title, total, lines) {
  const cut = total > lines.length ? `the first ${count(lines.length)} of ` : "";
  return total > 0 && h("div.card", {}, h("h2", {}, title, " ", h("span.quiet", {}, cut + count(total))), lines);
}

export function showEntity(parameters) {
  const term = parameters.get("term");
  if (!term) {
    fill($("entity"), h("p.empty", {}, "Type a name above, or follow any name in a proposal or a query result."));
    return $("lookup").term.focus();
  }
  load($("entity"), async () => {
    const page = await get("entity", { term });
    const iri = page.term.slice(1, -1);
    const isWeb = /^<https?:\/\//.test(page.term);
    return [
      h("h1", {}, h("bdi", {}, page.label)),
      h("p.quiet", {}, page.description && `${page.description} · `, isWeb ? h("a", { href: iri, target: "_blank", rel: "noreferrer" }, page.name) : page.name),
      section("Proposals", page.proposals.total, page.proposals.proposals.map(proposalLine)),
      Object.entries(PLACES).map(([place, title]) => section(title, page[place].total, page[place].statements.map(statement))),
    ];
  });
}
