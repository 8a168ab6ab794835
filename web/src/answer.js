// Verified rows, as JavaScript's values.

/**
 * @typedef {import("./protocol.js").Column} Column
 * @typedef {import("./protocol.js").Texts} Texts
 */

/**
 * An integer is a `bigint` only if no `number` holds it. A decimal is a string, so that it is not
 * rounded, and a time is one in RFC 3339.
 *
 * @typedef {null | boolean | number | bigint | string} Value
 */

/**
 * @typedef {object} Table
 * @property {Column[]} columns
 * @property {Value[][]} rows
 * @property {import("./protocol.js").Verdict} verdict
 */

/** @type {Partial<Record<Column["kind"], (text: string) => Value>>} */
const READERS = {
  boolean: (text) => text === "true",
  integer: (text) => (Number.isSafeInteger(Number(text)) ? Number(text) : BigInt(text)),
  double: Number,
};

/**
 * @param {Column[]} columns
 * @param {Texts} rows
 * @returns {Value[][]}
 */
export function values(columns, rows) {
  const readers = columns.map(({ kind }) => READERS[kind] ?? String);
  return rows.map((row) => row.map((text, place) => (text === null ? null : readers[place](text))));
}
