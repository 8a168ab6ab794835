// What a query's text suggests about its columns. It only guides a picture, and never a figure.

/**
 * @typedef {import("./api.js").Column} Column
 *
 * @typedef {object} Hints
 * @property {boolean} isGrouped
 * @property {number[]} keys The places of the columns that it groups by.
 * @property {number[]} aggregates Those that it works out for each group.
 * @property {number[]} counts The places of those that would be 0 in a group that has no row.
 * @property {(place: number) => number | undefined} step The seconds between a column's windows.
 */

const DAY = 86400;
export const MONTH = 30.436875 * DAY;
/** @type {Record<string, number | undefined>} */
const SECONDS = {
  millisecond: 0.001,
  second: 1,
  minute: 60,
  hour: 3600,
  day: DAY,
  week: 7 * DAY,
  month: MONTH,
  quarter: 3 * MONTH,
  year: 12 * MONTH,
};
const AGGREGATE = /\b(min|max|count|sum|avg|mode|any_value|arg_m..|\w+_agg|bool_\w+)\s*\(/i;
const ALIAS = /\s+as\s+(\w+|"[^"]*")$/i;

/**
 * @param {string} question
 * @param {Column[]} columns
 * @returns {Hints}
 */
export function hintsOf(question, columns) {
  const sql = question.replace(/('[^']*'|"[^"]*")|--.*|\/\*[^]*?\*\//g, (_, kept) => kept ?? " ");
  const selected = items(sql, /\bselect\s(?:\s*distinct\s)?([^]*?)\bfrom\b/di);
  const groups = items(sql, /\bgroup\s+by\s([^]*?)(?:\b(?:having|order|limit|window)\b|;|$)/di);
  const texts = columns.map(({ name }, place) =>
    selected.length === columns.length ? selected[place].replace(ALIAS, "") : name,
  );
  const places = columns.map((_, place) => place);
  /** @param {string} text */
  const plain = (text) => text.replace(/["\s]/g, "").toLowerCase();
  /** @param {number} place */
  const isKey = (place) =>
    groups.some((group) =>
      [String(place + 1), columns[place].name, texts[place]].map(plain).includes(plain(group)),
    );
  // These leave out groups that do have rows.
  const hasAll = !/\b(having|limit|offset|fetch|qualify|except|intersect)\b/i.test(outermost(sql));
  /** @param {number} place */
  const isCount = (place) =>
    /^count\s*(\(_*\)\s*(filter\s*\(_*\))?)?$/i.test(outermost(texts[place]));
  return {
    isGrouped: groups.length > 0,
    keys: places.filter(isKey),
    aggregates: places.filter((place) => AGGREGATE.test(texts[place])),
    counts: groups.length > 0 && hasAll ? places.filter(isCount) : [],
    step: (place) => stepOf(texts[place], sql),
  };
}

/**
 * The same text, with `_` for all that is within brackets or quotes.
 *
 * @param {string} sql
 */
function outermost(sql) {
  let depth = 0;
  const unquoted = sql.replace(/'[^']*'|"[^"]*"/g, (quoted) => "_".repeat(quoted.length));
  return unquoted.replace(/[^]/g, (sign) => {
    if (sign === ")") depth--;
    const shown = depth > 0 ? "_" : sign;
    if (sign === "(") depth++;
    return shown;
  });
}

/**
 * The items of one clause of the outermost query.
 *
 * @param {string} sql
 * @param {RegExp} clause Its first group is the list.
 */
function items(sql, clause) {
  const found = clause.exec(outermost(sql));
  let start = found?.indices?.[1]?.[0] ?? 0;
  return (found?.[1].split(",") ?? []).map(({ length }) => {
    start += length + 1;
    return sql.slice(start - length - 1, start - 1).trim();
  });
}

/**
 * @param {string} text A column's expression.
 * @param {string} sql
 */
function stepOf(text, sql) {
  const unit = /\bdate_trunc\s*\(\s*'(\w+)'/i.exec(text)?.[1];
  if (unit) return SECONDS[unit.toLowerCase()];
  const source = /\bwindow_(start|end)\b/i.test(text) ? sql : text;
  const call = /\b(?:tumble|hop|date_bin|time_bucket)\s*\(([^)]*)/i.exec(source)?.[1] ?? "";
  const lengths = [...call.matchAll(/'\s*([\d.]+)\s*([a-z]+?)s?\s*'/gi)].map(
    ([, count, unit]) => Number(count) * (SECONDS[unit.toLowerCase()] ?? NaN),
  );
  return lengths.length > 0 ? Math.min(...lengths) || undefined : undefined;
}
