// Shows the page that the address names, and keeps the theme.

import { html } from "./dom.js";
import { showExplore } from "./pages/explore.js";
import { showRejects } from "./pages/rejects.js";
import { showTable } from "./pages/table.js";
import { showTables } from "./pages/tables.js";
import { emptyState, linkTo } from "./widgets.js";

const TABLE_PAGES = [
  { path: "", title: "Overview", show: showTable },
  { path: "explore", title: "Explore", show: showExplore },
  { path: "rejects", title: "Rejects", show: showRejects },
];

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
let leaving = new AbortController();

function readAddress() {
  const [, encoded, path = ""] = /^#\/tables\/([^/?]+)(?:\/([^?]*))?/.exec(location.hash) ?? [];
  try {
    return { table: encoded && decodeURIComponent(encoded), path };
  } catch {
    return { table: encoded, path };
  }
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  const { table, path } = readAddress();
  const page = TABLE_PAGES.find((it) => it.path === path);
  // A page that is still loading when the user moves on then fills a region that is gone.
  const region = html("div");
  byId("page").replaceChildren(region);
  byId("crumb").textContent = table ?? "";
  const tab = (/** @type {{path: string, title: string}} */ it) =>
    html("a", { href: linkTo(table ?? "", it.path), "aria-current": it === page && "page" }, it.title);
  byId("tabs").replaceChildren(...(table ? TABLE_PAGES.map(tab) : []));
  document.title = table ? `${table} · ${page?.title ?? "Not found"} · Hydrant` : "Tables · Hydrant";
  if (!table) showTables(region, leaving.signal);
  else if (page) page.show(region, table, leaving.signal);
  else region.append(emptyState("There is no such page", html("a", { href: "#/" }, "See all tables")));
}

function applyTheme() {
  const chosen = localStorage.getItem("theme");
  const isDark = chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light theme" : "Dark theme";
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", applyTheme);
addEventListener("hashchange", () => {
  route();
  byId("page").focus({ preventScroll: true });
});
applyTheme();
route();
