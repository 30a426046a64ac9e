// Where a chart's labels go.

import * as format from "./format.js";

/** The room that a time's label needs, in pixels. */
const LABEL_WIDTH = 76;

/**
 * Round values from zero or below to the greatest or above.
 * @param {number[]} values
 */
export function valueTicks(values) {
  const least = values.reduce((a, b) => Math.min(a, b), 0);
  const greatest = values.reduce((a, b) => Math.max(a, b), 0) || (least ? 0 : 1);
  const rough = (greatest - least) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const finest = values.every(Number.isInteger) ? 1 : 0;
  const step = Math.max(finest, unit * ([1, 2, 5].find((it) => it * unit >= rough) ?? 10));
  const [first, last] = [Math.floor(least / step), Math.ceil(greatest / step)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

/**
 * The buckets to label: those at which the finest unit begins that leaves room for all its labels.
 * @param {string[]} times
 * @param {string | null} granularity
 * @param {number} width
 * @returns {{index: number, text: string}[]}
 */
export function timeTicks(times, granularity, width) {
  const every = (/** @type {number} */ from, /** @type {number} */ count) => (/** @type {string} */ time) =>
    `${time.slice(0, from)} ${Math.floor(Number(time.slice(from, from + 2)) / count)}`;
  const units = [
    ...[1, 5, 15, 30].map((count) => every(17, count)),
    ...[1, 5, 15, 30].map((count) => every(14, count)),
    ...[1, 3, 6, 12].map((count) => every(11, count)),
    every(8, 1),
  ];
  const room = Math.max(2, Math.floor(width / LABEL_WIDTH));
  const startsOf = (/** @type {(time: string) => string} */ unit) =>
    times.flatMap((time, index) => (unit(time) !== unit(times[index - 1] ?? justBefore(time)) ? [index] : []));
  const candidates = units.map(startsOf);
  const chosen = candidates.find((it) => it.length <= room) ?? candidates.at(-1) ?? [];
  const indices = chosen.length > 0 ? chosen.filter((_, at) => at % Math.ceil(chosen.length / room) === 0) : [0];
  return indices.map((index) => {
    const time = times[index] ?? "";
    const isMidnight = format.clock(time) === "00:00";
    const text = format.isMonths(granularity)
      ? format.month(time)
      : isMidnight || format.isDays(granularity)
        ? format.day(time)
        : format.clock(time);
    return { index, text };
  });
}

/** @param {string} time On its own clock. */
const justBefore = (time) => new Date(Date.parse(`${time.slice(0, 23)}Z`) - 1).toISOString();
