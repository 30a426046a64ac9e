// All tables, each at a glance.

import { getTables } from "../api.js";
import { html, update } from "../dom.js";
import * as format from "../format.js";
import {
  codeBlock,
  dataTable,
  emptyState,
  healthBadge,
  keepFresh,
  linkTo,
  rate,
  rollupRatio,
  timeAgo,
} from "../widgets.js";

/** @import { Overview } from "../api.js" */

const HEADINGS = ["Table", "Health", "Newest row", "Last commit", "Rate", "Records", "Rows", "Roll-up", "Size"];

/**
 * @param {HTMLElement} region
 * @param {AbortSignal} signal
 */
export function showTables(region, signal) {
  const content = html("div");
  region.append(content);
  keepFresh(region, signal, async () => {
    const { folder, tables } = await getTables(signal);
    const heading = html(
      "div",
      { class: "heading" },
      html("h1", {}, "Tables"),
      html("p", {}, `${format.counted(tables.length, "table")} in ${folder}`),
    );
    update(content, [heading, tables.length > 0 ? list(tables) : firstSteps()]);
  });
}

/** @param {Overview[]} tables */
function list(tables) {
  const rows = tables.map((table) => [
    html("a", { href: linkTo(table.name), class: "name" }, table.name),
    healthBadge(table),
    timeAgo(table.lastTime),
    timeAgo(table.committedAt),
    rate(table),
    format.number(table.records),
    format.number(table.rows),
    rollupRatio(table),
    format.bytes(table.bytes),
  ]);
  return html(
    "section",
    { class: "card stacking" },
    dataTable("Tables", HEADINGS, rows, (column) => column > 3),
  );
}

function firstSteps() {
  return emptyState(
    "No tables yet",
    html("p", {}, "Make one from a file. It shows here as soon as it has a commit."),
    codeBlock("hydrant init events.json > spec.json\nhydrant run spec.json"),
  );
}
