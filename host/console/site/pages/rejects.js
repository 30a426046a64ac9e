// A table's rejects: by reason and over time, with examples and the command that mends them.

import { getRejects } from "../api.js";
import { timeChart } from "../charts.js";
import { html } from "../dom.js";
import * as format from "../format.js";
import { card, codeBlock, dataTable, emptyState, errorState, loadingState, timeAgo } from "../widgets.js";

/** @import { RejectGroup, Rejects } from "../api.js" */

/**
 * It reads every reject, so it does not refresh by itself.
 * @param {HTMLElement} region
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function showRejects(region, name, signal) {
  region.replaceChildren(loadingState());
  getRejects(name, signal).then(
    (rejects) => region.replaceChildren(...page(rejects)),
    (/** @type {unknown} */ error) =>
      region.replaceChildren(errorState(error, () => showRejects(region, name, signal))),
  );
}

/** @param {Rejects} rejects */
function page({ groups, overTime }) {
  const total = groups.reduce((sum, it) => sum + it.summary.count, 0);
  const heading = html(
    "div",
    { class: "heading" },
    html("h1", {}, "Rejects"),
    html("p", {}, `${format.counted(total, "record")} could not be stored whole.`),
  );
  if (total === 0)
    return [emptyState("No rejects", html("p", {}, "Every record was stored whole, or left out on purpose."))];
  if (!overTime) return [heading, ...groups.map(group)];
  const series = Object.entries(overTime.series).map(([name, values]) => ({ name, values }));
  const chart = timeChart({ ...overTime, title: "Rejects", series, shape: "bar" });
  return [
    heading,
    card("When they came", `by ${format.bucketSize(overTime.granularity)}`, chart),
    ...groups.map(group),
  ];
}

/** @param {RejectGroup} group */
function group({ summary, examples, advice, command }) {
  const origin = summary.source ? ` of the source ${summary.source}` : "";
  const aside = html(
    "span",
    {},
    `${format.counted(summary.count, "record")}${origin}, the last `,
    timeAgo(summary.last || null),
  );
  const rows = examples.map((it) => [
    it.position === null ? it.origin : `${it.origin}:${it.position}`,
    html("span", { class: "wrap" }, it.reason),
    html("code", { class: "wrap" }, it.raw),
  ]);
  const table = dataTable(`Examples of ${summary.kind}`, ["Where", "Why", "Record"], rows, () => false);
  return card(
    summary.kind,
    aside,
    html("div", { class: "stacking" }, table),
    html("p", { class: "advice" }, advice),
    codeBlock(command),
  );
}
