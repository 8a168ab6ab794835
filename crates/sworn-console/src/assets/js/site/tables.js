// Which of a site's streams can answer what, and the SQL that adds imported figures to theirs.

import { literal, sqlName } from "../format.js";

/**
 * @typedef {object} Table A stream, or the rows of `mixes` that have one trait.
 * @property {string} stream
 * @property {string} task
 * @property {Map<string, string>} keys What it can be grouped and filtered by, and in which column.
 * @property {string[]} numbers
 * @property {string[]} terms The conditions that pick its rows.
 * @property {boolean} isDaily
 *
 * @typedef {Record<string, string>} Filters A value for some keys.
 *
 * @typedef {object} Ask
 * @property {string} measure A number that the table must have.
 * @property {string} [key] What to group by.
 * @property {Filters} [own] Filters that are part of the question.
 */

const TRAITS = ["channel", "campaign", "country", "device", "browser", "system", "language"];
const DAILY = ["countries", "browsers", "systems", "languages", "mixes", "missing"];
/** Among `numbers`, this counts the rows that have views and did not measure visits. */
export const UNVISITED = "unvisited";
export const MEASURES = [
  "views",
  "visits",
  "scripted_views",
  "seconds",
  "scripted_visits",
  "engaged_visits",
];

export class Tables {
  /**
   * @param {string} site
   * @param {import("../api.js").Stream[]} listed
   */
  constructor(site, listed) {
    const own = listed.filter(({ application, is_view }) => application === site && !is_view);
    this.streams = own.map(({ name }) => name);
    this.all = own.flatMap((stream) => tablesOf(stream.name.slice(site.length + 1), stream));
    const imported = listed.find(({ name }) => name === `${site}_imported`);
    this.imported = imported?.columns.some(({ name }) => name === "trait") ? imported.name : null;
    const zoned = own.filter(({ columns }) => columns.some(({ name }) => name === "zone"));
    /** The streams that say what the site's zone is. */
    this.zoned = [zoned.find(({ name }) => name === `${site}_pages`)?.name, this.imported].flatMap(
      (name) => name ?? [],
    );
  }

  /**
   * The table that has the fewest keys of those that can answer.
   *
   * @param {Ask} ask
   * @param {Filters} filters
   */
  find({ measure, key, own }, filters) {
    const needed = Object.keys({ ...filters, ...own }).concat(key ?? []);
    const able = this.all.filter(
      ({ keys, numbers }) => numbers.includes(measure) && needed.every((it) => keys.has(it)),
    );
    // Another task may count only some views, and a server chooses which streams it lists.
    if (needed.length === 0) return able.find(({ task }) => task === "pages");
    /** @param {Table} table */
    const cost = ({ task, keys }) =>
      (task === "mixes" ? 100 : 0) + (task === `${key}s` ? 0 : keys.size);
    return able.sort((a, b) => cost(a) - cost(b)).at(0);
  }

  /**
   * The trait of the imported rows that add to an answer, if any can.
   *
   * @param {Ask} ask
   * @param {Filters} filters
   */
  traitOf({ measure, key, own }, filters) {
    const traits = Object.keys({ ...filters, ...own }).concat(key ?? []);
    const isKept = [...MEASURES, "events"].includes(measure) && new Set(traits).size <= 1;
    return this.imported && isKept ? (traits[0] ?? "total") : null;
  }
}

/**
 * @param {string} task
 * @param {import("../api.js").Stream} stream
 * @returns {Table[]}
 */
function tablesOf(task, { name: stream, columns }) {
  /** @param {string} wanted */
  const typed = (wanted) =>
    columns.filter(({ type, is_system }) => type === wanted && !is_system).map(({ name }) => name);
  const [texts, numbers] = [typed("text").filter((it) => it !== "zone"), typed("integer")];
  // An application with no [site] may have tasks of these names too.
  const isBuiltIn = numbers.includes("engaged_visits") || task === "missing";
  const table = { stream, task, numbers, isDaily: isBuiltIn && DAILY.includes(task) };
  if (task === "mixes" && isBuiltIn) {
    return TRAITS.map((trait) => ({
      ...table,
      keys: new Map(Object.entries({ [trait]: "value", source: "source", page: "page" })),
      terms: [`trait = '${trait}'`],
    }));
  }
  /** @param {string} column */
  const keyOf = (column) => (task === "campaigns" && column === "source" ? "utm_source" : column);
  return task === "health"
    ? []
    : [{ ...table, keys: new Map(texts.map((it) => [keyOf(it), it])), terms: [] }];
}

/**
 * A query of the sums of `numbers` by `label`, and of how much of the first was imported.
 *
 * @param {object} of
 * @param {Table} of.table
 * @param {{ stream: string, trait: string } | null} of.imported
 * @param {Filters} of.filters
 * @param {string[]} of.numbers Those that the table lacks are null.
 * @param {(column: (key: string) => string, isOfDays: boolean) => string} of.label
 * @param {(isOfDays: boolean) => string} of.during
 */
export function sums({ table, imported, filters, numbers, label, during }) {
  /** @type {(from: Table, column: (key: string) => string, share: string) => string} */
  const select = (from, column, share) => {
    const picked = Object.entries(filters).map(
      ([key, value]) => `${column(key)} = ${literal(value)}`,
    );
    /** @param {string} name */
    const total = (name) => {
      if (name === UNVISITED && from.numbers.includes("visits"))
        return "count(views) - count(visits)";
      return from.numbers.includes(name) ? `sum(${name})` : "NULL::bigint";
    };
    return (
      `SELECT ${label(column, from.isDaily)} AS label, ${numbers.map((it) => `${total(it)} AS ${it}`).join(", ")}, ` +
      `${share} AS imported FROM ${sqlName(from.stream)} ` +
      `WHERE ${[during(from.isDaily), ...from.terms, ...picked].join(" AND ")} GROUP BY 1`
    );
  };
  const own = select(table, (key) => sqlName(table.keys.get(key) ?? key), "0");
  if (!imported) return own;
  const [{ stream, trait }, kept] = [imported, [...MEASURES, "events"]];
  const earlier = {
    ...table,
    stream,
    numbers: kept,
    terms: [`trait = ${literal(trait)}`],
    isDaily: true,
  };
  return `${own} UNION ALL ${select(earlier, () => "value", `sum(${numbers[0]})`)}`;
}
