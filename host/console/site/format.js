// Numbers and times for people. Times come as ISO texts in the zone that was asked for, and are shown as they read.

const EXACT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const SMALL = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/** @type {[string, number][]} */
const UNITS = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

export const NOTHING = "–";

/** @param {string | number | null} value A text is a number that JavaScript's own cannot hold. */
export function number(value) {
  if (value === null) return NOTHING;
  if (typeof value === "string") return /^-?\d+$/.test(value) ? EXACT.format(BigInt(value)) : value;
  return (Math.abs(value) < 1 ? SMALL : EXACT).format(value);
}

/** @param {number} value */
export const shortNumber = (value) => SHORT.format(value);

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, count)) / 3));
  return `${SMALL.format(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {string | null} time */
export function ago(time) {
  if (time === null) return NOTHING;
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, length] = UNITS.find(([, it]) => Math.abs(seconds) >= it) ?? [];
  if (!unit || !length) return "just now";
  const span = counted(Math.floor(Math.abs(seconds) / length), unit);
  return seconds < 0 ? `in ${span}` : `${span} ago`;
}

/** @param {string | number | null} value One of a dimension. */
export const label = (value) => (value === null ? "(null)" : value === "" ? "(empty)" : String(value));

/** @param {string} time */
export const day = (time) => `${MONTHS[Number(time.slice(5, 7)) - 1]} ${Number(time.slice(8, 10))}`;

/** @param {string} time */
export const month = (time) => `${MONTHS[Number(time.slice(5, 7)) - 1]} ${time.slice(0, 4)}`;

/** @param {string} time */
export const clock = (time) => time.slice(11, time.slice(17, 19) === "00" ? 16 : 19);

/** @param {string | null} granularity */
export const isMonths = (granularity) => ["month", "quarter", "year"].includes(granularity ?? "");

/** @param {string | null} granularity */
export const isDays = (granularity) => ["day", "week"].includes(granularity ?? "");

/**
 * As much of a time as its buckets differ in.
 * @param {string} time
 * @param {string | null} granularity
 */
export function bucket(time, granularity = null) {
  if (isMonths(granularity)) return month(time);
  const date = `${day(time)}, ${time.slice(0, 4)}`;
  return isDays(granularity) ? date : `${date} ${clock(time)}`;
}

/** @param {string} granularity Such as `five_minute`. */
export const bucketSize = (granularity) =>
  granularity.includes("_") ? `${granularity.replace("_", " ")}s` : granularity;
