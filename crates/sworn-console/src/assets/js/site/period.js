// The times that a site's figures cover, by the clocks of its zone.
//
// A "wall" time is what those clocks show, as the milliseconds at which clocks in UTC show the same.

import { literal } from "../format.js";

/**
 * @typedef {"second" | "minute" | "hour" | "day" | "month"} Unit
 *
 * @typedef {object} Span
 * @property {string} id
 * @property {string} name
 * @property {Unit} unit
 * @property {number} from So many units after the start of the present one, or of `date`.
 * @property {number} [to] Likewise. Without it, the span runs until now.
 * @property {Unit} step Of its chart.
 * @property {string} [date]
 */

const LENGTHS = { second: 1000, minute: 60_000, hour: 3_600_000, day: 86_400_000 };
/** The least milliseconds between the answers of a live card, by its chart's step. */
const GAPS = { second: 1500, minute: 3000, hour: 5000, day: 15_000, month: 60_000 };
const NOON = "INTERVAL '12 hours'";
export const CUSTOM = "dates";

/** @type {Span[]} */
export const SPANS = [
  { id: "minute", name: "Last minute", unit: "second", from: -60, step: "second" },
  { id: "hour", name: "Last hour", unit: "minute", from: -60, step: "minute" },
  { id: "day", name: "Last 24 hours", unit: "hour", from: -24, step: "hour" },
  { id: "today", name: "Today", unit: "day", from: 0, step: "hour" },
  { id: "yesterday", name: "Yesterday", unit: "day", from: -1, to: 0, step: "hour" },
  { id: "week", name: "Last 7 days", unit: "day", from: -6, step: "day" },
  { id: "month", name: "Last 30 days", unit: "day", from: -29, step: "day" },
  { id: "this-month", name: "This month", unit: "month", from: 0, step: "day" },
  { id: "last-month", name: "Last month", unit: "month", from: -1, to: 0, step: "day" },
  { id: "year", name: "Last 12 months", unit: "month", from: -11, step: "month" },
];

/**
 * The span from one date to another, both included, unless one is no date.
 *
 * @param {string} one
 * @param {string} other
 * @returns {Span | undefined}
 */
export function between(one, other) {
  const [first, last] = [one, other].sort();
  const days = (Date.parse(last) - Date.parse(first)) / LENGTHS.day + 1;
  if (![first, last].every((it) => /^(19[7-9]|2[01]\d)\d-\d\d-\d\d$/.test(it)) || !days) return;
  const step = days <= 2 ? "hour" : days <= 400 ? "day" : "month";
  return {
    id: CUSTOM,
    name: `${first} to ${last}`,
    unit: "day",
    from: 0,
    to: days,
    step,
    date: first,
  };
}

export class Period {
  /**
   * @param {Span} span
   * @param {string} zone
   */
  constructor(span, zone) {
    this.span = span;
    this.zone = zone;
    /** Whether it is of whole days, as some streams are. */
    this.isDaily = span.unit === "day" || span.unit === "month";
    const drift = span.step === "second" ? 2000 : 30_000;
    /** How a card keeps up. With no news, it asks again after `drift`. */
    this.pace = { gap: GAPS[span.step], drift, isUnasked: true };
  }

  /**
   * The condition on `ts`.
   *
   * @param {boolean} [isOfDays] Whether each row is a whole day's. That goes by its noon, so that it
   *   keeps its date if the site's zone changes.
   * @param {boolean} [isBefore] Whether it is for as long a period before this. One that runs until
   *   now is held to as much of that.
   */
  sql(isOfDays, isBefore) {
    const { from, to } = this.span;
    const length = (to ?? 1) - from;
    const end = isBefore
      ? this.#bound(to === undefined ? -length : from, to !== undefined)
      : to !== undefined && this.#bound(to);
    const shift = isOfDays ? ` - ${NOON}` : "";
    const start = `ts >= ${this.#bound(isBefore ? from - length : from)}${shift}`;
    return end ? `${start} AND ts < ${end}${shift}` : start;
  }

  /**
   * The wall time of the step that a row is in.
   *
   * @param {Unit} step
   * @param {boolean} isOfDays
   */
  sqlOfStep(step, isOfDays) {
    return `date_trunc('${step}', ${isOfDays ? `(ts + ${NOON})` : "ts"} AT TIME ZONE ${literal(this.zone)})`;
  }

  /**
   * The wall time of each of its steps that has begun by `now`.
   *
   * @param {Unit} step
   * @param {number} now
   */
  steps(step, now) {
    const { unit, from, to, date } = this.span;
    const present = this.wall(now);
    const anchor = date ? Date.parse(date) : floor(present, unit);
    const end = Math.min(present + 1, to === undefined ? Infinity : later(anchor, unit, to));
    const steps = [];
    for (let at = floor(later(anchor, unit, from), step); at < end; at = later(at, step, 1)) {
      steps.push(at);
    }
    return steps;
  }

  /** @param {number} instant */
  wall(instant) {
    const shown = new Date(instant).toLocaleString("sv", { timeZone: this.zone });
    return Date.parse(`${shown.replace(" ", "T")}Z`);
  }

  /**
   * @param {number} count Of units after the anchor.
   * @param {boolean} [isWhole] Whether the anchor is the start of the present unit, and not now.
   */
  #bound(count, isWhole = true) {
    const { unit, date } = this.span;
    const zoned = this.isDaily ? ` AT TIME ZONE ${literal(this.zone)}` : "";
    const present = isWhole ? `date_trunc('${unit}', now()${zoned})` : `now()${zoned}`;
    const shift = count ? ` ${count < 0 ? "-" : "+"} INTERVAL '${Math.abs(count)} ${unit}s'` : "";
    return `(${date ? `TIMESTAMP '${date}'` : present}${shift})${zoned}`;
  }
}

/**
 * @param {number} wall
 * @param {Unit} unit
 */
function floor(wall, unit) {
  if (unit !== "month") return wall - (wall % LENGTHS[unit]);
  return Date.parse(new Date(wall).toISOString().slice(0, "2000-01".length));
}

/**
 * @param {number} wall
 * @param {Unit} unit
 * @param {number} count
 */
function later(wall, unit, count) {
  if (unit !== "month") return wall + count * LENGTHS[unit];
  const date = new Date(wall);
  return date.setUTCMonth(date.getUTCMonth() + count);
}
