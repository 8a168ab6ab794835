// What all the cards of a site share: its tables, the period, the filters, and their cautions.

import { el } from "../dom.js";
import { grouped, moment } from "../format.js";
import { sums } from "./tables.js";

/**
 * @typedef {import("../api.js").Answer} Answer
 * @typedef {import("./tables.js").Ask} Ask
 * @typedef {import("./tables.js").Table} Table
 *
 * @typedef {object} Board
 * @property {string} site
 * @property {import("./tables.js").Tables} tables
 * @property {import("./period.js").Period} period
 * @property {import("./tables.js").Filters} filters
 * @property {string} search
 * @property {Map<string, string>} tabs The title that is chosen in each group of lists.
 * @property {(key: string, value: string) => void} filter
 * @property {(stream: string, answer: Answer) => Node | null} note A caution on where its rows came from.
 * @property {AbortSignal} signal
 */

export const UNMEASURED = "not measured";
/** The figures that come from sums, in SQL. */
export const BOUNCE_RATE =
  "round(100 - 100.0 * least(sum(engaged_visits), sum(scripted_visits)) / nullif(sum(scripted_visits), 0))";
export const TIME_ON_PAGE = "round(1.0 * sum(seconds) / nullif(sum(scripted_views), 0))";

/**
 * Where an answer comes from, or else why there is none.
 *
 * @param {Board} board
 * @param {Ask} ask
 */
export function source({ tables, period, filters, note }, ask) {
  const table = tables.find(ask, filters);
  if (!table) return "This is not measured together with that filter.";
  if (table.isDaily && !period.isDaily) {
    return "This is kept by the day, so that it cannot be tied to one view. Choose whole days.";
  }
  const trait = period.isDaily && tables.traitOf(ask, filters);
  const imported = trait && tables.imported ? { stream: tables.imported, trait } : null;
  return {
    table,
    imported,
    /** @type {(numbers: string[], label: Parameters<typeof sums>[0]["label"], isBefore?: boolean) => string} */
    sums: (numbers, label, isBefore) =>
      sums({
        table,
        imported,
        filters: { ...filters, ...ask.own },
        numbers,
        label,
        during: (isOfDays) => period.sql(isOfDays, isBefore),
      }),
    /** @type {(answer: Answer, importedCount?: number) => import("../dom.js").Child[]} */
    cautions(answer, importedCount = 0) {
      return [
        // The verdict is of all that the query read.
        !imported && note(table.stream, answer),
        importedCount > 0 &&
          el(
            "p",
            { class: "imported" },
            `${grouped(importedCount)} of these ${ask.measure} are imported.`,
          ),
        table.task === "mixes" &&
          el(
            "p",
            { class: "muted" },
            "At least these. Rare combinations count as “other”, from when their day ends.",
          ),
        expiry(answer, period),
      ];
    },
  };
}

/**
 * Says so if rows that a figure would count may have expired.
 *
 * @param {Answer} answer
 * @param {import("./period.js").Period} period
 */
export function expiry({ verdict }, period) {
  const floor = verdict?.expired_before;
  if (!floor) return null;
  const [start] = period.steps(period.span.unit, Date.parse(verdict.as_of));
  return (
    period.wall(Date.parse(floor)) >= start && caution(`Rows before ${moment(floor)} have expired.`)
  );
}

/** @param {string} text */
export function caution(text) {
  return el("p", { class: "caution" }, text);
}

/** @param {string} seconds */
export function duration(seconds) {
  const [minutes, rest] = [Math.floor(Number(seconds) / 60), Number(seconds) % 60];
  return minutes > 0 ? `${minutes}m ${rest}s` : `${rest}s`;
}

/**
 * An answer's rows, by the names of their columns.
 *
 * @param {Answer} answer
 */
export function records({ columns, rows }) {
  return rows.map((row) =>
    Object.fromEntries(columns.map(({ name }, place) => [name, row[place]])),
  );
}
