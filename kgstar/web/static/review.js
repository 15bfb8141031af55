// The list of proposals, and the keys that decide them. Only the rows in view exist, however long the list.

import { $, count, failure, fill, get, h, post, toast } from "./common.js";
import { detail, drawReason } from "./detail.js";
import { claim, entityAddress, score } from "./terms.js";

const ROW_HEIGHT = 52; // as in the style sheet
const MARGIN = 15; // rows beyond those in view
const [list, filters] = [$("list"), $("filters")];

let edition = null;
let ids = [];
let place = 0;
let shown = null; // the proposal whose details are on the screen
let records = new Map();
let fresh = new Set(); // the ids whose record is newer than the last decision
const actions = [];

// Keys are handled strictly in turn, so that fast typing decides the proposals that it seems to.
// After a fault, the keys that were typed ahead are dropped.
let queue = Promise.resolve();
let faults = 0;
function inTurn(work) {
  queue = queue.then(work).catch(async (error) => {
    faults += 1;
    toast(error.message, true);
    if (error.status === 409) await reload().catch(() => {});
    else if (!ids.length) fill($("detail"), failure(error));
  });
}

async function reload(wanted) {
  const chosen = [...new FormData(filters)].filter(([, value]) => value);
  const order = await get("order", chosen);
  if (order.edition !== edition) await loadState();
  ({ edition, ids } = order);
  [records, fresh] = [new Map(), new Set()];
  if (wanted !== undefined && !ids.includes(wanted)) ids.unshift(wanted);
  const cut = ids.length < order.total ? `the best ${count(ids.length)} of ` : "";
  $("total").textContent = `${cut}${count(order.total)} ${order.total === 1 ? "proposal" : "proposals"}`;
  $("rows").style.height = `${ids.length * ROW_HEIGHT}px`;
  await select(Math.max(ids.indexOf(wanted), 0));
}

async function loadState() {
  const state = await get("state");
  const chosen = filters.relation.value;
  const options = state.relations
    .sort((one, other) => one.label.localeCompare(other.label))
    .map(({ term, label }) => {
      const option = new Option(term.includes("/prop/qualifier/") ? `${label} (key)` : label, term);
      return Object.assign(option, { selected: term === chosen });
    });
  fill(filters.relation, new Option("Any relation", ""), options);
  const notices = [state.lacking && `${state.lacking}. Run kgstar complete.`, ...state.cautions].filter(Boolean);
  $("notice").textContent = notices.join(" ");
  $("notice").hidden = !notices.length;
  document.title = `kgstar: ${state.workspace}`;
}

function inView() {
  const first = Math.max(Math.floor(list.scrollTop / ROW_HEIGHT) - MARGIN, 0);
  return [first, ids.slice(first, first + Math.ceil(list.clientHeight / ROW_HEIGHT) + 2 * MARGIN)];
}

async function fetchRows() {
  const missing = inView()[1].filter((id) => !fresh.has(id));
  if (missing.length) {
    for (const record of (await get("rows", { edition, ids: missing })).proposals) {
      records.set(record.id, record);
      fresh.add(record.id);
    }
  }
  drawRows();
}

function drawRows() {
  const [first, visible] = inView();
  const rows = visible.map((id, offset) => {
    const [at, record] = [first + offset, records.get(id)];
    const attributes = {
      id: `row-${id}`,
      role: "option",
      "aria-selected": at === place,
      style: { top: `${at * ROW_HEIGHT}px` },
      onclick: () => inTurn(() => select(at)),
    };
    const content = record && [score(record), h("span.words", {}, claim(record, false))];
    return h(`div.row.${record?.verdict ?? "loading"}`, attributes, content);
  });
  fill($("rows"), rows);
  list.setAttribute("aria-activedescendant", `row-${ids[place]}`);
}

async function select(at) {
  place = Math.max(Math.min(at, ids.length - 1), 0);
  const top = place * ROW_HEIGHT;
  list.scrollTop = Math.min(Math.max(list.scrollTop, top + 3 * ROW_HEIGHT - list.clientHeight), Math.max(top - ROW_HEIGHT, 0));
  shown = null;
  [shown] = await Promise.all([ids.length ? get("proposal", { edition, ids: ids[place] }) : null, fetchRows()]);
  fill($("detail"), shown ? detail(shown, command) : h("p.empty", {}, "No proposal matches."));
  $("detail").scrollTop = 0;
}

const words = ({ subject_label, predicate_label, object_label, key, key_label, value_label }) =>
  `${subject_label} ${predicate_label} ${object_label}${key ? ` + ${key_label} ${value_label}` : ""}`;

async function decide(verdict) {
  if (!shown) return;
  const { subject: s, predicate: p, object: o, key, value } = shown;
  const { action, total } = await post("decide", { s, p, o, q: key ? [[key, value]] : [], verdict });
  if (action) actions.push(action);
  const word = { accepted: "Accepted", rejected: "Rejected", pending: "Undecided" }[verdict];
  toast(`${word}: ${words(shown)}${total > 1 ? `, and ${total - 1} more with it` : ""}`);
  fresh.clear();
  await fetchRows();
  await select(verdict === "pending" ? place : nextPlace());
}

// One decision can settle the rows after it, as when a statement takes its qualifiers with it.
function nextPlace() {
  const settled = (at) => filters.verdict.value === "pending" && (records.get(ids[at])?.verdict ?? "pending") !== "pending";
  let at = place + 1;
  while (at < ids.length && settled(at)) at += 1;
  return at < ids.length ? at : place;
}

async function undo() {
  const { changed, total, edition: now } = await post("undo", { action: actions.at(-1) }).catch((error) => {
    if (error.status) actions.pop(); // someone else has undone it
    throw error;
  });
  actions.pop();
  toast(`Undone: ${words(changed[0])}${total > 1 ? `, and ${count(total - 1)} more` : ""}`);
  fresh.clear();
  const at = now === edition ? changed.map(({ id }) => ids.indexOf(id)).find((found) => found >= 0) : undefined;
  await (at === undefined ? reload(changed[0].id ?? undefined) : select(at));
}

const pageRows = () => Math.floor(list.clientHeight / ROW_HEIGHT) - 1;
const KEYS = {
  a: () => decide("accepted"),
  r: () => decide("rejected"),
  x: () => decide("pending"),
  u: undo,
  s: () => reload(),
  e: () => shown && location.assign(entityAddress(shown.subject)),
  j: () => select(place + 1),
  k: () => select(place - 1),
  arrowdown: () => select(place + 1),
  arrowup: () => select(place - 1),
  pagedown: () => select(place + pageRows()),
  pageup: () => select(place - pageRows()),
  home: () => select(0),
  end: () => select(ids.length - 1),
  ...Object.fromEntries([1, 2, 3, 4, 5].map((number) => [number, () => drawReason(number - 1)])),
};

function command(key) {
  const before = faults;
  inTurn(() => faults === before && KEYS[key]());
}

let waiting = 0;
addEventListener("keydown", (event) => {
  if ($("review-page").hidden || $("help").open || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (event.target.matches("input, select")) {
    if (key !== "escape" && !(event.target.matches("input") && ["enter", "arrowdown"].includes(key))) return;
    list.focus();
  } else if (key === "/") filters.search.select();
  else if (key === "?") $("help").showModal();
  else if (!Object.hasOwn(KEYS, key)) return;
  // A held key moves no faster than the server answers, and never decides.
  else if (!event.repeat || (!waiting && !"arxu".includes(key))) {
    waiting += 1;
    command(key);
    inTurn(() => (waiting -= 1));
  }
  event.preventDefault();
});

// Several changes in quick succession need only the last one's work.
function once(work) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    inTurn(() => ((isDue = false), work()));
  };
}

const fetchSoon = once(fetchRows);
filters.onsubmit = (event) => event.preventDefault();
filters.oninput = once(() => reload());
filters.onchange = (event) => event.target.matches("select") && list.focus();
$("resort").onclick = () => command("s");
list.onscroll = fetchSoon;
addEventListener("resize", fetchSoon);

export function showReview(parameters) {
  const wanted = parameters.has("id") ? Number(parameters.get("id")) : undefined;
  history.replaceState(null, "", "#review");
  list.focus();
  fresh.clear();
  inTurn(() => (edition && wanted === undefined ? select(place) : reload(wanted)));
}
