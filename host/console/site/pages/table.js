// One table: its figures, its records over time, its sources, its columns and its history.

import { getAnswer, getTable } from "../api.js";
import { seriesOf, timeChart } from "../charts.js";
import { html, update } from "../dom.js";
import * as format from "../format.js";
import {
  card,
  dataTable,
  emptyState,
  healthBadge,
  keepFresh,
  linkTo,
  loadingState,
  rate,
  rollupRatio,
  statistics,
  timeAgo,
} from "../widgets.js";

/** @import { Source, Table } from "../api.js" */
/** @import { Child } from "../dom.js" */

/** The chart reads every row, so it follows the commits at a distance. */
const CHART_MILLIS = 15_000;

/**
 * @param {HTMLElement} region
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function showTable(region, name, signal) {
  const [top, chart, details] = [html("div"), html("div"), html("div")];
  region.append(top, chart, details);
  let drawn = { version: -1, at: 0 };
  keepFresh(region, signal, async () => {
    const table = await getTable(name, signal);
    update(top, summary(table));
    update(details, [
      ...table.sources.map((it) => source(it, table)),
      html("div", { class: "pair" }, columns(table), history(table)),
    ]);
    if (drawn.version === table.overview.version || Date.now() - drawn.at < CHART_MILLIS) return;
    if (drawn.at === 0) chart.replaceChildren(loadingState());
    chart.replaceChildren(await recordsOverTime(table, signal));
    drawn = { version: table.overview.version, at: table.overview.rows > 0 ? Date.now() : 1 };
  });
}

/** @param {Table} table */
function summary({ overview, layout, zone }) {
  return [
    html(
      "div",
      { class: "heading" },
      html("h1", {}, overview.name),
      healthBadge(overview),
      html("p", {}, `${layout}. Times are in ${zone}.`),
    ),
    statistics([
      ["Records", format.number(overview.records)],
      [
        "Rows",
        format.number(overview.rows),
        overview.records !== null && overview.rows > 0 && `${rollupRatio(overview)} roll-up`,
      ],
      ["Size", format.bytes(overview.bytes)],
      ["Newest row", timeAgo(overview.lastTime), overview.lastTime && format.bucket(overview.lastTime)],
      ["Last commit", timeAgo(overview.committedAt), `version ${overview.version}`],
      ["Rate", rate(overview), "in recent commits"],
    ]),
  ];
}

/**
 * @param {Table} table
 * @param {AbortSignal} signal
 */
async function recordsOverTime({ overview, measures, records }, signal) {
  const [title, measure] = ["Records over time", measures.find((it) => it.name === records)];
  if (overview.rows === 0)
    return card(
      title,
      null,
      emptyState("No rows yet", html("p", {}, "They show here after the first commit that has some.")),
    );
  if (!measure)
    return card(
      title,
      null,
      emptyState("Its records are not counted", html("p", {}, "Add a metric of the type count to its spec.")),
    );
  const answer = await getAnswer(
    overview.name,
    ["--group-by=", "--metrics=", measure.option, "--granularity=auto"],
    signal,
  );
  const { times, granularity } = answer;
  const aside = html(
    "span",
    {},
    `by ${format.bucketSize(granularity ?? "")} · `,
    html("a", { href: linkTo(overview.name, "explore") }, "Explore"),
  );
  return card(
    title,
    aside,
    times && timeChart({ title: measure.name, times, granularity, series: [seriesOf(answer, measure)], shape: "bar" }),
  );
}

/**
 * @param {Source} source
 * @param {Table} table
 */
function source(source, table) {
  const { counters, live, positions, positionCount } = source;
  const plugins = Object.entries(source.plugins).map((it) => it.join(" "));
  const rejects = counters.unparseable + counters.processedWithError;
  const places = positions.map(([key, place]) => html("div", {}, html("code", {}, key), ` ${place}`));
  const more =
    positionCount > positions.length &&
    html("div", { class: "muted" }, `and ${format.number(positionCount - positions.length)} more`);
  const lag = live?.kafka_lag === undefined ? null : `${format.counted(live.kafka_lag, "offset")} not read yet`;
  /** @type {[string, Child | Child[]][]} */
  const facts = [
    ["Owner", source.owner ?? "None: it is not running"],
    ["Plugin", plugins.join(", ") || "Built in"],
    ["Reads", source.identity],
    ["Lag", lag ?? html("span", {}, "Last commit ", timeAgo(source.committedAt))],
    [
      "Records",
      [
        `${format.number(counters.processed)} stored whole, ${format.number(counters.thrownAway)} left out, `,
        html("a", { href: linkTo(table.overview.name, "rejects") }, format.counted(rejects, "reject")),
      ],
    ],
    ["Spool", source.spoolBytes === null ? null : format.bytes(source.spoolBytes)],
    ["Position", positions.length > 0 ? [...places, more] : "None is stored"],
    ...Object.entries(source.setAside).map(
      ([path, reason]) => /** @type {[string, string]} */ (["Set aside", `${path}: ${reason}`]),
    ),
  ];
  const list = facts.flatMap(([name, value]) => (value ? [html("dt", {}, name), html("dd", {}, value)] : []));
  return card(
    `Source ${source.id}`,
    `type ${source.type}`,
    source.type === "storm" && batches(source),
    html("dl", { class: "facts" }, list),
  );
}

/** @param {Source} source */
function batches({ live, txid }) {
  const unknown = "shown by run --serve";
  const [open, age, limbo] = [live?.storm_open_txid, live?.storm_open_txid_age_seconds ?? 0, live?.storm_limbo_batches];
  return statistics([
    [
      "Current",
      open ? `txid ${open}` : live ? "none" : format.NOTHING,
      !live ? unknown : open ? `staged for ${Math.round(age)} s` : "staged, not yet final",
    ],
    [
      "Limbo",
      limbo === undefined ? format.NOTHING : `${limbo} ${limbo === 1 ? "batch" : "batches"}`,
      live ? "final, not yet in the table" : unknown,
    ],
    ["Completed", txid === null ? "none" : `txid ${txid}`, "the last in the table"],
  ]);
}

/** @param {Table} table */
function columns(table) {
  const rows = table.columns.map((it) => [
    html("code", {}, it.name),
    it.role,
    it.hasLists ? `${it.type}, with lists` : it.type,
  ]);
  return card(
    "Columns",
    format.number(rows.length),
    dataTable("Columns", ["Name", "Role", "Type"], rows, () => false),
  );
}

/** @param {Table} table */
function history(table) {
  const rows = table.history.map((it) => [
    String(it.version),
    timeAgo(it.time),
    it.source ? `${it.operation} by ${it.source}` : it.operation,
    format.number(it.records),
    format.number(it.rows),
    html("span", { class: "muted", title: it.summary }, it.summary),
  ]);
  const headings = ["Version", "When", "Operation", "Records", "Rows", "Read"];
  return card(
    "History",
    "newest first",
    dataTable("History", headings, rows, (column) => column === 3 || column === 4),
  );
}
