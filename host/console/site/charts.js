// Charts over time, and bars by value.

import { timeTicks, valueTicks } from "./axes.js";
import { html, svg } from "./dom.js";
import * as format from "./format.js";

/** @import { Answer, Cell, Measure } from "./api.js" */
/** @typedef {{name: string, values: (number | null)[]}} Series */

/**
 * @typedef {object} TimeChart
 * @property {string} title
 * @property {string[]} times
 * @property {string | null} granularity
 * @property {Series[]} series
 * @property {"line" | "bar"} shape Bars are stacked.
 */

/** As many as the stylesheet has colours. */
export const MAX_SERIES = 7;
const HEIGHT = 240;
const MARGIN = { top: 10, right: 14, bottom: 26, left: 48 };

/** @param {Cell | undefined} cell */
const toNumber = (cell) =>
  cell === null || cell === undefined || !Number.isFinite(Number(cell)) ? null : Number(cell);

/** @param {number} index */
const colour = (index) => `series-${index % MAX_SERIES}`;

/**
 * One series of a measure, with a value for each of the answer's times.
 * @param {Answer} answer
 * @param {Measure} measure
 * @param {Cell} [split] The value whose rows it takes.
 * @returns {Series}
 */
export function seriesOf(answer, measure, split) {
  const column = answer.columns.indexOf(measure.name);
  const rows = answer.rows.filter((row) => split === undefined || row[1] === split);
  const byTime = new Map(rows.map((row) => [row[0], toNumber(row[column])]));
  const values = (answer.times ?? []).map((time) => byTime.get(time) ?? (measure.isAdditive ? 0 : null));
  return { name: split === undefined ? measure.name : format.label(split), values };
}

/**
 * It fills its container's width. The pointer or the arrow keys show one bucket's values.
 * @param {TimeChart} chart
 */
export function timeChart(chart) {
  const tooltip = html("div", { class: "tooltip", "aria-live": "polite", hidden: true });
  const name = `${chart.title} over time. The arrow keys go through its values.`;
  const frame = html("div", { class: "chart", tabindex: 0, role: "group", "aria-label": name });
  let plot = new Plot(chart, 600);
  let shown = chart.times.length - 1;

  const show = (/** @type {number} */ index) => {
    shown = Math.max(0, Math.min(chart.times.length - 1, index));
    plot.mark(shown);
    tooltip.replaceChildren(...describe(chart, shown));
    tooltip.hidden = false;
    const x = plot.x(shown);
    const left = x > plot.width / 2 ? x - tooltip.offsetWidth - 14 : x + 14;
    tooltip.style.left = `${Math.max(0, Math.min(left, plot.width - tooltip.offsetWidth))}px`;
  };
  const hide = () => {
    tooltip.hidden = true;
    plot.mark(null);
  };
  const point = (/** @type {PointerEvent} */ event) =>
    show(plot.indexAt(event.clientX - frame.getBoundingClientRect().left));
  frame.addEventListener("pointermove", point);
  frame.addEventListener("pointerdown", point);
  frame.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  frame.addEventListener("focus", () => show(shown));
  frame.addEventListener("blur", hide);
  frame.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: shown - 1, ArrowRight: shown + 1, Home: 0, End: Infinity }[event.key];
    if (event.key === "Escape") hide();
    if (next === undefined) return;
    event.preventDefault();
    show(next);
  });
  new ResizeObserver(() => {
    if (frame.clientWidth === 0) return;
    plot = new Plot(chart, frame.clientWidth);
    frame.replaceChildren(plot.element, tooltip);
  }).observe(frame);

  const keys = chart.series.map((it, index) => html("li", {}, html("i", { class: colour(index) }), it.name));
  const isSplit = chart.series.some((it) => it.name !== chart.title);
  return html("div", {}, frame, isSplit && html("ul", { class: "legend" }, keys));
}

/**
 * @param {TimeChart} chart
 * @param {number} index
 */
function describe({ times, granularity, series }, index) {
  const lines = series.map(({ name, values }, at) => ({ name, at, value: values[index] ?? null }));
  lines.sort((a, b) => (b.value ?? -Infinity) - (a.value ?? -Infinity));
  return [
    html("strong", {}, format.bucket(times[index] ?? "", granularity)),
    ...lines.map(({ name, at, value }) =>
      html("div", {}, html("i", { class: colour(at) }), html("span", {}, name), html("b", {}, format.number(value))),
    ),
  ];
}

/** A time chart's drawing at one width. */
class Plot {
  /**
   * @param {TimeChart} chart
   * @param {number} width
   */
  constructor(chart, width) {
    this.chart = chart;
    this.width = width;
    this.step = (width - MARGIN.left - MARGIN.right) / chart.times.length;
    const reached =
      chart.shape === "bar"
        ? chart.times.map((_, index) => this.below(chart.series.length, index))
        : chart.series.flatMap((it) => it.values);
    this.ticks = valueTicks(reached.filter((it) => it !== null));
    this.marker = svg("g", { class: "marker" });
    const drawn = chart.series.map((_, at) =>
      svg("g", { class: colour(at) }, chart.shape === "bar" ? this.bars(at) : this.line(at)),
    );
    this.element = svg("svg", { width, height: HEIGHT, "aria-hidden": "true" }, this.axes(), drawn, this.marker);
  }

  /** @param {number} index */
  x(index) {
    return MARGIN.left + (index + 0.5) * this.step;
  }

  /** @param {number} x */
  indexAt(x) {
    return Math.floor((x - MARGIN.left) / this.step);
  }

  /** @param {number} value */
  y(value) {
    const [least, greatest] = [this.ticks[0] ?? 0, this.ticks.at(-1) ?? 1];
    return MARGIN.top + ((greatest - value) / (greatest - least)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  }

  /**
   * Where a series' bar starts: on top of those before it.
   * @param {number} at
   * @param {number} index
   */
  below(at, index) {
    return this.chart.series.slice(0, at).reduce((sum, it) => sum + (it.values[index] ?? 0), 0);
  }

  axes() {
    const values = this.ticks.flatMap((tick) => [
      svg("line", {
        class: tick === 0 ? "zero" : "grid",
        x1: MARGIN.left,
        x2: this.width - MARGIN.right,
        y1: this.y(tick),
        y2: this.y(tick),
      }),
      svg("text", { x: MARGIN.left - 8, y: this.y(tick) + 4, "text-anchor": "end" }, format.shortNumber(tick)),
    ]);
    const times = timeTicks(this.chart.times, this.chart.granularity, this.width - MARGIN.left).map(({ index, text }) =>
      svg("text", { x: Math.min(this.x(index), this.width - 26), y: HEIGHT - 6, "text-anchor": "middle" }, text),
    );
    return svg("g", { class: "axes" }, values, times);
  }

  /** @param {number} at */
  bars(at) {
    const width = Math.min(56, Math.max(0.5, this.step * 0.76));
    return (this.chart.series[at]?.values ?? []).flatMap((value, index) => {
      if (!value) return [];
      const [from, to] = [this.y(this.below(at, index)), this.y(this.below(at + 1, index))];
      const height = Math.max(1, Math.abs(to - from));
      return [
        svg("rect", { x: this.x(index) - width / 2, y: Math.min(from, to), width, height, rx: Math.min(2, width / 4) }),
      ];
    });
  }

  /**
   * It breaks where a value is unknown.
   * @param {number} at
   */
  line(at) {
    /** @type {[number, number][][]} */
    const stretches = [[]];
    this.chart.series[at]?.values.forEach((value, index) => {
      if (value === null) stretches.push([]);
      else stretches.at(-1)?.push([this.x(index), this.y(value)]);
    });
    return stretches.flatMap((points) => {
      const [first, last] = [points[0], points.at(-1)];
      if (!first || !last) return [];
      if (points.length === 1) return [svg("circle", { cx: first[0], cy: first[1], r: 3 })];
      const path = `M${points.join("L")}`;
      const area =
        this.chart.series.length === 1 && svg("path", { class: "area", d: `${path}V${this.y(0)}H${first[0]}Z` });
      return [area, svg("path", { class: "line", d: path })];
    });
  }

  /** @param {number | null} index */
  mark(index) {
    if (index === null) return this.marker.replaceChildren();
    const x = this.x(index);
    const dots = this.chart.series.flatMap(({ values }, at) => {
      const value = values[index] ?? null;
      return value === null || this.chart.shape === "bar"
        ? []
        : [svg("circle", { class: colour(at), cx: x, cy: this.y(value), r: 4 })];
    });
    this.marker.replaceChildren(svg("line", { x1: x, x2: x, y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom }), ...dots);
  }
}

/**
 * One bar for each value of the answer's split.
 * @param {Answer} answer
 * @param {Measure} measure
 * @param {number} most
 */
export function barList(answer, measure, most) {
  const [column, rows] = [answer.columns.indexOf(measure.name), answer.rows.slice(0, most)];
  const greatest = Math.max(...rows.map((row) => Math.abs(toNumber(row[column]) ?? 0)));
  const items = rows.map((row) => {
    const [name, size] = [format.label(row[0] ?? null), toNumber(row[column]) ?? 0];
    const bar = html("i", { class: colour(size < 0 ? 1 : 0) });
    bar.style.width = `${greatest && (100 * Math.abs(size)) / greatest}%`;
    return html(
      "li",
      {},
      html("span", { title: name }, name),
      html("div", {}, bar),
      html("b", {}, format.number(row[column] ?? null)),
    );
  });
  return html("ol", { class: "bars", "aria-label": measure.name }, items);
}
