// The form in which a question is put.

import { getAnswer } from "../api.js";
import { html } from "../dom.js";
import { button } from "../widgets.js";

/** @import { Table } from "../api.js" */
/** @import { Question } from "./question.js" */
/** @typedef {[value: string, text: string][]} Choices */

/** @type {Choices} */
const RANGES = [
  ["all", "All time"],
  ["PT1H", "Last hour"],
  ["PT6H", "Last 6 hours"],
  ["P1D", "Last 24 hours"],
  ["P7D", "Last 7 days"],
  ["P30D", "Last 30 days"],
  ["P1Y", "Last year"],
  ["dates", "Between dates"],
];
const SIZES = ["auto", "minute", "hour", "day", "week", "month"];
/** @type {Choices} */
const OPERATORS = [
  ["=", "is"],
  ["!=", "is not"],
  ["<", "<"],
  ["<=", "≤"],
  [">", ">"],
  [">=", "≥"],
  [" is null", "is null"],
  [" is not null", "is not null"],
];
const SUGGESTIONS = 50;

/** @type {(names: string[]) => Choices} */
const plain = (names) => [...new Set(names)].map((it) => [it, it]);

/**
 * @param {Choices} choices
 * @param {string} chosen One that the address gives is shown even if it is not among them.
 */
function select(choices, chosen) {
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, ...plain([chosen])];
  return html(
    "select",
    {},
    all.map(([value, text]) => html("option", { value, selected: value === chosen }, text)),
  );
}

/**
 * @param {string} name
 * @param {HTMLElement} control
 */
function labelled(name, control) {
  control.setAttribute("aria-label", name);
  return html("label", { class: "field" }, html("span", {}, name), control);
}

/**
 * It changes the question in place, and then says so.
 * @param {Question} question
 * @param {Table} table
 * @param {() => void} changed
 * @param {AbortSignal} signal
 */
export function controls(question, table, changed, signal) {
  /**
   * @param {string} name
   * @param {"range" | "from" | "to" | "zone" | "by" | "split" | "chart"} key
   * @param {Choices} [choices] Without any, it is a date.
   */
  const field = (name, key, choices) => {
    const control = choices ? select(choices, question[key]) : html("input", { type: "date", value: question[key] });
    control.addEventListener("change", () => {
      question[key] = control.value;
      showRelevant();
      changed();
    });
    return labelled(name, control);
  };
  const dimensions = table.columns.filter((it) => it.role === "dimension").map((it) => it.name);
  const zones = [
    table.zone,
    "UTC",
    Intl.DateTimeFormat().resolvedOptions().timeZone,
    ...Intl.supportedValuesOf("timeZone"),
  ];
  const dates = html("div", { class: "side-by-side" }, field("From", "from"), field("To", "to"));
  const size = field("Buckets", "by", plain(SIZES));
  const showRelevant = () => {
    dates.hidden = question.range !== "dates";
    size.hidden = question.chart === "bar" && question.split !== "";
  };
  showRelevant();
  return html(
    "div",
    { class: "card controls" },
    field("Range", "range", RANGES),
    dates,
    field("Time zone", "zone", plain(zones)),
    field("Split by", "split", [["", "Nothing"], ...plain(dimensions)]),
    html(
      "div",
      { class: "side-by-side" },
      field("Chart", "chart", [
        ["line", "Line"],
        ["bar", "Bar"],
      ]),
      size,
    ),
    metrics(question, table, changed),
    dimensions.length > 0 && filters(question, table, dimensions, changed, signal),
  );
}

/**
 * @param {Question} question
 * @param {Table} table
 * @param {() => void} changed
 */
function metrics(question, table, changed) {
  const boxes = table.measures.map(({ name, description }) => {
    const box = html("input", { type: "checkbox", checked: question.metrics.includes(name), "aria-label": name });
    box.addEventListener("change", () => {
      question.metrics = [...question.metrics.filter((it) => it !== name), ...(box.checked ? [name] : [])];
      changed();
    });
    return html("label", { class: "choice" }, box, html("span", { title: name }, name), html("small", {}, description));
  });
  return html("fieldset", {}, html("legend", {}, "Metrics"), html("div", { class: "choices" }, boxes));
}

/**
 * @param {Question} question
 * @param {Table} table
 * @param {string[]} dimensions
 * @param {() => void} changed
 * @param {AbortSignal} signal
 */
function filters(question, table, dimensions, changed, signal) {
  const [column, operator] = [select(plain(dimensions), dimensions[0] ?? ""), select(OPERATORS, "=")];
  const value = html("input", { type: "text", list: "values", placeholder: "value", autocomplete: "off" });
  const [values, chips] = [html("datalist", { id: "values" }), html("ul", { class: "chips" })];
  Object.entries({ "Filter's column": column, "Filter's test": operator, "Filter's value": value }).forEach(
    ([name, it]) => it.setAttribute("aria-label", name),
  );

  const set = (/** @type {string[]} */ conditions) => {
    question.where = [...new Set(conditions)];
    showChips();
    changed();
  };
  const chip = (/** @type {string} */ condition) => {
    const remove = button("×", () => {
      set(question.where.filter((it) => it !== condition));
      column.focus();
    });
    remove.setAttribute("aria-label", `Remove ${condition}`);
    return html("li", {}, html("span", { title: condition }, condition), remove);
  };
  const showChips = () => chips.replaceChildren(...question.where.map(chip));
  showChips();

  operator.addEventListener("change", () => (value.disabled = operator.value.endsWith("null")));
  value.addEventListener("focus", () => void suggest(table, column.value, values, signal));
  const form = html(
    "form",
    { class: "filter" },
    column,
    operator,
    value,
    html("button", { type: "submit" }, "Add"),
    values,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    set([...question.where, column.value + operator.value + (value.disabled ? "" : value.value)]);
    value.value = "";
  });
  return html("fieldset", {}, html("legend", {}, "Filters"), chips, form);
}

/**
 * Offers a column's most common values. If that fails, one can still be typed.
 * @param {Table} table
 * @param {string} column
 * @param {HTMLElement} list
 * @param {AbortSignal} signal
 */
async function suggest(table, column, list, signal) {
  if (list.dataset.column === column) return;
  list.dataset.column = column;
  list.replaceChildren();
  const records = table.measures.find((it) => it.name === table.records);
  const order = records ? [records.option, `--order-by=${records.name}:desc`] : [];
  const options = [`--group-by=${column}`, "--each-value", "--metrics=", ...order, `--limit=${SUGGESTIONS}`];
  const answer = await getAnswer(table.overview.name, options, signal).catch(() => null);
  if (list.dataset.column !== column) return;
  list.replaceChildren(...(answer?.rows ?? []).flatMap(([value]) => (value ? [html("option", { value })] : [])));
}
