// Turning rows into lines, with a gap or a zero wherever a window has no row.

import { MONTH } from "./hints.js";

/**
 * @typedef {{ name: string, points: [number, number | null][], absent: 0 | null }} Series `absent`
 *   is its value in a window that has no row.
 * @typedef {{ step?: number }} Windows Their step is the least between two points, unless stated.
 */

/** Without windows, a line breaks where points are this many times further apart than is usual. */
const LULL = 10;

/**
 * @param {Series[]} all
 * @param {Windows | null} windows Null if the points can be anywhere.
 * @returns {Pick<import("./chart.js").Lines, "xs" | "series" | "isScatter">}
 */
export function aligned(all, windows) {
  const values = all.map(({ points }) => Map.groupBy(points, ([x]) => x));
  const met = [...new Set(values.flatMap((own) => [...own.keys()]))].sort((a, b) => a - b);
  /** @param {number} x */
  const depth = (x) => Math.max(...values.map((own) => own.get(x)?.length ?? 0));
  if (met.some((x) => depth(x) > 1)) {
    // A line through several values at one place would claim an order that they do not have.
    const slots = met.flatMap((x) => Array.from({ length: depth(x) }, (_, nth) => [x, nth]));
    const series = all.map(({ name }, place) => ({
      name,
      ys: slots.map(([x, nth]) => values[place].get(x)?.[nth]?.[1] ?? null),
    }));
    return { xs: slots.map(([x]) => x), series, isScatter: true };
  }
  const empties = new Set(gaps(met, windows));
  const xs = [...met, ...empties].sort((a, b) => a - b);
  const series = all.map(({ name, absent }, place) => {
    /** @param {number} x */
    const missing = (x) => (windows ? absent : empties.has(x) ? null : undefined);
    return { name, ys: xs.map((x) => (values[place].get(x) ?? [[x, missing(x)]])[0][1]) };
  });
  return { xs, series };
}

/**
 * Where each run of empty windows starts and ends. That is all that a line needs, however long the run.
 *
 * @param {number[]} xs
 * @param {Windows | null} windows
 */
function gaps(xs, windows) {
  const steps = xs.slice(1).map((x, place) => x - xs[place]);
  const sorted = steps.toSorted((a, b) => a - b);
  const step = windows ? (windows.step ?? sorted[0]) : LULL * sorted[sorted.length >> 1];
  return steps.flatMap((own, place) => {
    if (own < 1.5 * step) return [];
    const [first, last] = [shifted(xs[place], step), shifted(xs[place + 1], -step)];
    return own < 2.5 * step ? [first] : [first, last];
  });
}

/**
 * @param {number} x
 * @param {number} step
 */
function shifted(x, step) {
  const [months, date] = [Math.round(step / MONTH), new Date(x * 1000)];
  const isMonthly = months !== 0 && step === months * MONTH && date.getUTCDate() === 1;
  return isMonthly ? date.setUTCMonth(date.getUTCMonth() + months) / 1000 : x + step;
}
