// The query box.

import { $, count, get, h, load, post } from "./common.js";
import { entity } from "./terms.js";

const form = $("sparql");
let running = null;

function table({ columns, rows, total }, seconds) {
  const cut = total > rows.length ? `The first ${count(rows.length)} of ` : "";
  const head = h("tr", {}, columns.map((name) => h("th", {}, `?${name}`)));
  const body = rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, entity(cell)))));
  return [
    h("p.quiet", {}, `${cut}${count(total)} ${total === 1 ? "row" : "rows"} in ${seconds.toFixed(2)} s`),
    h("div.card", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body))),
  ];
}

form.onsubmit = (event) => {
  event.preventDefault();
  running?.abort();
  const own = (running = new AbortController());
  const [start, assume] = [performance.now(), form.assume.value === "" ? null : Number(form.assume.value)];
  form.stop.disabled = false;
  load($("answer"), async () => {
    try {
      const answer = await post("query", { query: form.query.value, assume }, own.signal);
      return "boolean" in answer ? h("h1", {}, String(answer.boolean)) : table(answer, (performance.now() - start) / 1000);
    } catch (error) {
      throw own.signal.aborted ? new Error("The query was stopped.") : error;
    } finally {
      if (running === own) form.stop.disabled = true;
    }
  });
};
form.stop.onclick = () => running.abort();
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};

export async function showQuery() {
  form.query.focus();
  if (!running) form.assume.value ||= (await get("state")).assume ?? "";
}
