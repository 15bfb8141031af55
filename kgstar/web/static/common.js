// Building elements, and talking to the server. Text from a graph only ever becomes a text node.

export const $ = (id) => document.getElementById(id);
export const percent = (share) => (share == null ? "–" : `${Math.round(100 * share)}%`);
export const count = (number) => number.toLocaleString("en");
export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function filled(element, name, attributes, children) {
  element.classList.add(...name.split(".").slice(1));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

// `name` is a tag with classes, as in "div.card.wide".
export const h = (name, attributes = {}, ...children) =>
  filled(document.createElement(name.split(".")[0]), name, attributes, children);
export const svg = (name, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name.split(".")[0]), name, attributes, children);

export const fill = (element, ...children) => element.replaceChildren(...present(children));
export const shortened = (text, most) => ([...text].length > most ? [...text].slice(0, most - 1).join("") + "…" : text);
export const failure = (error) => h("p.error", { role: "alert" }, error.message);

async function reply(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is kgstar serve running?");
  });
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  const content = isJson ? await response.json() : { error: await response.text() };
  if (!response.ok) throw Object.assign(new Error(content.error), { status: response.status });
  if (content.counts) showProgress(content.counts);
  return content;
}

export const get = (name, parameters = {}) => reply(`api/${name}?${new URLSearchParams(parameters)}`);
export const post = (name, body, signal) =>
  reply(`api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });

// Fills `element` with what `make` gives, unless a later call has overtaken this one.
const latest = new WeakMap();
export async function load(element, make) {
  const ticket = Symbol();
  latest.set(element, ticket);
  element.setAttribute("aria-busy", "true");
  const content = await make().catch(failure);
  if (latest.get(element) !== ticket) return;
  element.removeAttribute("aria-busy");
  fill(element, content);
}

function showProgress({ accepted, rejected, pending }) {
  const part = (name, number) => h(`span.${name}`, { style: { flexGrow: number } });
  fill(
    $("progress"),
    h("span.accepted", {}, h("b", {}, count(accepted)), " accepted"),
    h("span.rejected", {}, h("b", {}, count(rejected)), " rejected"),
    h("span", {}, h("b", {}, count(pending)), " to review"),
    h("span.meter", {}, part("accepted", accepted), part("rejected", rejected), part("pending", pending)),
  );
}

let toastTimer;
export function toast(message, isError = false) {
  $("toast").textContent = message;
  $("toast").className = isError ? "shown failed" : "shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").classList.remove("shown"), isError ? 10000 : 2500);
}
