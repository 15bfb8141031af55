// Shows the page that the address names.

import { showAsk } from "./ask.js";
import { $ } from "./common.js";
import { showEntity } from "./entity.js";
import { showPlots } from "./plots.js";
import { showQuery } from "./query.js";
import { showReview } from "./review.js";

const PAGES = { review: showReview, entity: showEntity, query: showQuery, ask: showAsk, plots: showPlots };

function route() {
  const [asked, parameters] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(PAGES, asked) ? asked : "review";
  for (const page of Object.keys(PAGES)) $(`${page}-page`).hidden = page !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  PAGES[name](new URLSearchParams(parameters));
}

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("kgstar-theme") ?? "";
$("theme").onclick = () => {
  const current = root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.setItem("kgstar-theme", (root.style.colorScheme = current === "dark" ? "light" : "dark"));
};
$("keys").onclick = () => $("help").showModal();

addEventListener("hashchange", route);
route();
