// The pieces that several pages are made of.

import { html } from "./dom.js";
import * as format from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Overview } from "./api.js" */

const POLL_MILLIS = 3000;

/**
 * @param {string} table
 * @param {string} [page]
 */
export const linkTo = (table, page) => `#/tables/${encodeURIComponent(table)}${page ? `/${page}` : ""}`;

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...(Child | Child[])} children
 */
export function card(title, aside, ...children) {
  const head = html("div", { class: "card-head" }, html("h2", {}, title), html("div", { class: "aside" }, aside));
  return html("section", { class: "card" }, head, ...children);
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export const emptyState = (title, ...children) => html("div", { class: "state" }, html("h2", {}, title), children);

export function loadingState() {
  const lines = [1, 2, 3].map(() => html("div", { class: "skeleton" }));
  return html("div", { class: "card loading", role: "status" }, html("span", { class: "hidden" }, "Loading"), lines);
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
export function errorState(error, retry) {
  const message = html("p", {}, error instanceof Error ? error.message : String(error));
  return html(
    "div",
    { class: "state failure", role: "alert" },
    html("h2", {}, "That did not work"),
    message,
    button("Try again", retry),
  );
}

/**
 * @param {string} text
 * @param {() => void} onClick
 */
export function button(text, onClick) {
  const element = html("button", { type: "button" }, text);
  element.addEventListener("click", onClick);
  return element;
}

/** @param {string} text */
export function codeBlock(text) {
  // A line would otherwise break after the hyphens of an option.
  const words = text.includes("\n") ? [text] : text.split(/( )/).map((it) => (it === " " ? it : html("span", {}, it)));
  const code = html("pre", { tabindex: 0 }, words);
  const copy = button("Copy", () => {
    // Over plain HTTP from another machine a page has no clipboard, and the selection must do.
    getSelection()?.selectAllChildren(code);
    if (!isSecureContext) return;
    void navigator.clipboard.writeText(text).then(() => (copy.textContent = "Copied"));
    setTimeout(() => (copy.textContent = "Copy"), 2000);
  });
  return html("div", { class: "code" }, code, copy);
}

/** @param {Overview} table */
export const healthBadge = (table) => html("span", { class: `badge ${table.health}` }, table.state);

/** @param {string | null} time */
export const timeAgo = (time) =>
  html("time", { datetime: time ?? undefined, title: time ?? undefined }, format.ago(time));

/** @param {Overview} table */
export const rollupRatio = ({ records, rows }) =>
  records && rows ? `${format.number(Math.round((10 * records) / rows) / 10)}×` : format.NOTHING;

/** @param {Overview} table */
export const rate = ({ recordsPerSecond }) =>
  recordsPerSecond > 0 ? `${format.shortNumber(recordsPerSecond)}/s` : format.NOTHING;

/** @param {[string, Child, Child?][]} figures Each is a name, a value, and perhaps a remark. */
export function statistics(figures) {
  const items = figures.map(([name, value, remark]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value, remark && html("small", {}, remark))),
  );
  return html("dl", { class: "statistics" }, items);
}

/**
 * @param {string} name For those who cannot see it.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {(column: number) => boolean} isNumber
 */
export function dataTable(name, headings, rows, isNumber) {
  const kind = (/** @type {number} */ column) => (isNumber(column) ? "number" : undefined);
  const head = html(
    "tr",
    {},
    headings.map((it, column) => html("th", { scope: "col", class: kind(column) }, it)),
  );
  const body = rows.map((row) =>
    html(
      "tr",
      {},
      row.map((it, column) => html("td", { class: kind(column), "data-label": headings[column] }, it)),
    ),
  );
  const table = html("table", {}, html("thead", {}, head), html("tbody", {}, body));
  return html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": name }, table);
}

/**
 * Loads and shows something again and again, for as long as its page is open and in view. After a failure, what was
 * shown stays under the error.
 * @param {HTMLElement} region
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} refresh
 */
export function keepFresh(region, signal, refresh) {
  const notice = html("div", {}, loadingState());
  region.prepend(notice);
  let timer = 0;
  const run = async () => {
    clearTimeout(timer);
    try {
      await refresh();
      notice.replaceChildren();
    } catch (error) {
      if (!notice.querySelector(".failure")) notice.replaceChildren(errorState(error, run));
    }
    later();
  };
  const later = () => {
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(() => (document.hidden ? later() : run()), POLL_MILLIS);
  };
  signal.addEventListener("abort", () => clearTimeout(timer));
  void run();
}
