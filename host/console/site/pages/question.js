// What is being explored. It lives in the address, and becomes options of `hydrant query`.

/** @import { Cell, Measure, Table } from "../api.js" */

/**
 * @typedef {object} Question
 * @property {string} range `all`, `dates`, or a period before now.
 * @property {string} from The first and the last day, for `dates`.
 * @property {string} to
 * @property {string} zone
 * @property {string} by A granularity.
 * @property {string} split A dimension, or empty.
 * @property {string} chart `line` or `bar`.
 * @property {string[]} metrics
 * @property {string[]} where
 */

const TEXTS = /** @type {const} */ (["range", "from", "to", "zone", "by", "split", "chart"]);

/**
 * @param {Table} table
 * @returns {Question}
 */
function defaults({ zone, measures, records }) {
  const metrics = records ? [records] : measures.slice(0, 1).map((it) => it.name);
  return { range: "all", from: "", to: "", zone, by: "auto", split: "", chart: "line", metrics, where: [] };
}

/** @param {Table} table */
export function readQuestion(table) {
  const [question, given] = [defaults(table), new URLSearchParams(location.hash.split("?")[1])];
  for (const key of TEXTS) question[key] = given.get(key) ?? question[key];
  return {
    ...question,
    metrics: given.has("metric") ? given.getAll("metric") : question.metrics,
    where: given.getAll("where"),
  };
}

/**
 * As a new step in the browser's history. What is as by default stays out.
 * @param {Question} question
 * @param {Table} table
 */
export function storeQuestion(question, table) {
  const [usual, given] = [defaults(table), new URLSearchParams()];
  for (const key of TEXTS) if (question[key] !== usual[key]) given.set(key, question[key]);
  for (const name of question.metrics.length > 0 ? question.metrics : [""]) given.append("metric", name);
  for (const condition of question.where) given.append("where", condition);
  history.pushState(null, "", `${location.hash.split("?")[0]}?${given}`);
}

/**
 * @param {Question} question
 * @param {Table} table
 */
export const measuresOf = (question, table) =>
  question.metrics.flatMap((name) => table.measures.filter((it) => it.name === name));

/**
 * @param {Question} question
 * @param {Table} table
 */
export const splitsLists = (question, table) => table.columns.some((it) => it.name === question.split && it.hasLists);

/**
 * @param {string} column
 * @param {Cell} value
 */
export const equalTo = (column, value) => (value === null ? `${column} is null` : `${column}=${value}`);

/**
 * The options that all of a question's queries have. They leave the time out.
 * @param {Question} question
 * @param {Table} table
 * @param {Measure[]} measures
 */
export function optionsOf(question, table, measures) {
  const { range, zone, split, where } = question;
  const stored = measures.filter((it) => it.option.startsWith("--metrics="));
  return [
    `--group-by=${split}`,
    ...(splitsLists(question, table) ? ["--each-value"] : []),
    `--metrics=${stored.map((it) => it.name).join(",")}`,
    ...measures.filter((it) => !stored.includes(it)).map((it) => it.option),
    ...(range === "all" ? [] : range === "dates" ? days(question) : [`--last=${range}`]),
    ...(zone === table.zone ? [] : [`--time-zone=${zone}`]),
    ...where.map((it) => `--where=${it}`),
  ];
}

/** @param {Question} question */
function days({ from, to }) {
  const after = Date.parse(to) + 86_400_000;
  const end = Number.isNaN(after) ? "9999-01-01" : new Date(after).toISOString().slice(0, 10);
  return from || to ? [`--interval=${from || "0001-01-02"}/${end}`] : [];
}
