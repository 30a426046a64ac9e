// Explore: a question, its charts, its rows, and the same query in three other forms.

import { getAnswer, getCsv, getTable } from "../api.js";
import { MAX_SERIES, barList, seriesOf, timeChart } from "../charts.js";
import { html } from "../dom.js";
import * as format from "../format.js";
import { button, card, codeBlock, dataTable, emptyState, errorState, loadingState } from "../widgets.js";
import { controls } from "./controls.js";
import { equalTo, measuresOf, optionsOf, readQuestion, splitsLists, storeQuestion } from "./question.js";

/** @import { Answer, Cell, Measure, Table } from "../api.js" */
/** @import { Question } from "./question.js" */

const SHOWN_BARS = 20;
const SHOWN_ROWS = 200;

/**
 * @typedef {object} Result
 * @property {string[]} options
 * @property {Answer} answer
 * @property {Cell[]} [drawn] The values of the split that get a line.
 * @property {boolean} [isNarrowed] The answer has only those.
 * @property {number} [valueCount] Of the split.
 */

/**
 * @param {HTMLElement} region
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function showExplore(region, name, signal) {
  region.replaceChildren(loadingState());
  getTable(name, signal).then(
    (table) => region.replaceChildren(page(table, signal)),
    (/** @type {unknown} */ error) =>
      region.replaceChildren(errorState(error, () => showExplore(region, name, signal))),
  );
}

/**
 * @param {Table} table
 * @param {AbortSignal} signal
 */
function page(table, signal) {
  if (table.measures.length === 0)
    return emptyState("Nothing to draw", html("p", {}, "This table has no metric that is a number."));
  const [question, results] = [readQuestion(table), html("div", { class: "results" }, loadingState())];
  let running = new AbortController();
  const run = async () => {
    // The server gives up a query whose client has gone.
    running.abort();
    const own = (running = new AbortController());
    results.setAttribute("aria-busy", "true");
    const shown = await draw(question, table, AbortSignal.any([signal, own.signal])).catch(
      (/** @type {unknown} */ error) => [errorState(error, run)],
    );
    if (own.signal.aborted) return;
    results.replaceChildren(...shown);
    results.removeAttribute("aria-busy");
  };
  const changed = () => {
    storeQuestion(question, table);
    void run();
  };
  void run();
  return html(
    "div",
    { class: "explore" },
    html("h1", { class: "hidden" }, `Explore ${table.overview.name}`),
    controls(question, table, changed, signal),
    results,
  );
}

/**
 * @param {Question} question
 * @param {Table} table
 * @param {AbortSignal} signal
 */
async function draw(question, table, signal) {
  const measures = measuresOf(question, table);
  if (measures.length === 0)
    return [emptyState("Choose a metric", html("p", {}, "Each one that you tick gets a chart."))];
  const result = await ask(question, table, measures, signal);
  const { answer, options, isNarrowed } = result;
  const notes = answer.notes.map((it) => html("p", { class: "note" }, it));
  if (answer.count > answer.rows.length)
    notes.push(
      html(
        "p",
        { class: "note" },
        `only the first ${format.number(answer.rows.length)} rows are drawn; choose larger buckets or a shorter range`,
      ),
    );
  if (answer.rows.length === 0)
    return [
      ...notes,
      emptyState("No rows match", html("p", {}, "Widen the range, or remove a filter.")),
      forms(answer),
    ];
  const exported = () =>
    getCsv(table.overview.name, options, signal).then((csv) => save(csv, `${table.overview.name}.csv`));
  return [
    ...notes,
    ...measures.map((it) => chart(question, result, it)),
    rows(answer, isNarrowed ? `Rows of the top ${MAX_SERIES}` : "Rows", exported),
    forms(answer),
  ];
}

/**
 * Lines by a split take two queries: one finds the largest values, and one follows those through time.
 * @param {Question} question
 * @param {Table} table
 * @param {Measure[]} measures
 * @param {AbortSignal} signal
 * @returns {Promise<Result>}
 */
async function ask(question, table, measures, signal) {
  const answered = async (/** @type {string[]} */ options) => ({
    options,
    answer: await getAnswer(table.overview.name, options, signal),
  });
  const common = optionsOf(question, table, measures);
  const overTime = [...common, `--granularity=${question.by}`];
  if (!question.split) return answered(overTime);
  const totals = await answered([...common, `--order-by=${measures[0]?.name}:desc`]);
  if (question.chart === "bar") return { ...totals, valueCount: totals.answer.count };
  const drawn = totals.answer.rows.slice(0, MAX_SERIES).map(([value]) => value ?? null);
  // A filter on lists would also let parts of other values through, whose totals would be too small.
  const isNarrowed = totals.answer.count > MAX_SERIES && !splitsLists(question, table);
  const only = isNarrowed ? drawn.map((value) => `--where=${equalTo(question.split, value)}`) : [];
  return { ...(await answered([...overTime, ...only])), drawn, isNarrowed, valueCount: totals.answer.count };
}

/**
 * @param {Question} question
 * @param {Result} result
 * @param {Measure} measure
 */
function chart({ split, chart, zone }, { answer, drawn, valueCount = 0 }, measure) {
  const { times, granularity } = answer;
  const ofSplit = (/** @type {number} */ shown) =>
    valueCount > shown ? `${split}, the top ${shown} of ${format.number(valueCount)}` : split;
  if (!granularity) return card(measure.name, `by ${ofSplit(SHOWN_BARS)}`, barList(answer, measure, SHOWN_BARS));
  const aside = `${split && `by ${ofSplit(MAX_SERIES)} · `}by ${format.bucketSize(granularity)} in ${zone}`;
  if (!times)
    return card(
      measure.name,
      aside,
      emptyState("Too many buckets to draw", html("p", {}, "Choose larger ones, or a shorter range.")),
    );
  const series = drawn ? drawn.map((value) => seriesOf(answer, measure, value)) : [seriesOf(answer, measure)];
  return card(
    measure.name,
    aside,
    timeChart({ title: measure.name, times, granularity, series, shape: chart === "bar" ? "bar" : "line" }),
  );
}

/**
 * @param {Answer} answer
 * @param {string} title
 * @param {() => Promise<void>} exported
 */
function rows({ columns, keyCount, rows, count, granularity }, title, exported) {
  const text = (/** @type {Cell} */ cell, /** @type {number} */ column) => {
    if (column >= keyCount) return format.number(cell);
    return column === 0 && granularity ? format.bucket(String(cell), granularity) : format.label(cell);
  };
  const headings = columns.map((it, column) => (column === 0 && granularity ? "time" : it));
  const table = dataTable(
    "Rows",
    headings,
    rows.slice(0, SHOWN_ROWS).map((row) => row.map(text)),
    (column) => column >= keyCount,
  );
  const failure = html("div");
  const download = () => {
    failure.replaceChildren();
    exported().catch((/** @type {unknown} */ error) => failure.append(errorState(error, download)));
  };
  const size =
    count > SHOWN_ROWS ? `the first ${SHOWN_ROWS} of ${format.counted(count, "row")}` : format.counted(count, "row");
  return card(title, html("span", {}, size, button("Export CSV", download)), failure, table);
}

/**
 * @param {Blob} content
 * @param {string} name
 */
function save(content, name) {
  const url = URL.createObjectURL(content);
  html("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}

/** @param {Answer} answer */
function forms({ command, native, sql }) {
  const shown = html("div");
  const tabs = Object.entries({ Command: command, JSON: native, SQL: sql }).map(([name, text]) => {
    const tab = button(name, () => {
      tabs.forEach((it) => it.setAttribute("aria-pressed", String(it === tab)));
      shown.replaceChildren(codeBlock(text));
    });
    return tab;
  });
  tabs[0]?.click();
  return card(
    "The same query",
    html("div", { class: "segmented", role: "group", "aria-label": "Its form" }, tabs),
    shown,
  );
}
