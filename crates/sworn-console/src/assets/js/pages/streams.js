// The streams that this sign-in may read, and each one's columns.

import { addressOf } from "../address.js";
import { streams } from "../api.js";
import { answerCard } from "../card.js";
import { el, fill, heading } from "../dom.js";
import { grouped, identifier, moment, sqlName } from "../format.js";
import { empty } from "../notice.js";
import { table } from "../table.js";

/** @typedef {import("../api.js").Answer} Answer */

/** @type {import("../shell.js").Page} */
export function streamsPage({ signal, part }) {
  if (/^\w+$/.test(part)) return streamPage(part, signal);
  return [
    heading(
      "Streams",
      "Each stream here is signed. No proof can show that a server has left none out.",
    ),
    el(
      "div",
      { class: "grid" },
      answerCard({ title: "Streams and views", sql: "SHOW STREAMS" }, list, signal),
    ),
  ];
}

/** @param {Answer} answer */
function list({ rows }) {
  if (rows.length === 0) {
    return empty(
      "No streams that you may read",
      "A stream is private until it is granted. To make one from a file:",
      "sworn ingest FILE --stream NAME --public --data DIR",
    );
  }
  const lines = rows.map(([name, count, layout, isPublic, arrival, , options, purpose]) => [
    el("a", { href: `#/streams/${name}` }, name),
    grouped(count ?? ""),
    el("span", { class: "pill" }, isPublic === "true" ? "public" : "private"),
    purpose === null ? "Stream" : `View for ${purpose}`,
    arrival === null ? "No rows yet" : moment(arrival),
    layout,
    el("span", { class: "wrap muted" }, options),
  ]);
  /** @type {import("../api.js").Column} */
  const count = { name: "Rows", type: "integer", kind: "number" };
  return table(["Name", count, "Access", "Kind", "Last arrival", "Layout", "Options"], lines);
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
function streamPage(name, signal) {
  const shortcuts = el("div", { class: "controls" });
  /** @param {import("../api.js").Stream} stream */
  const offer = (stream) => {
    const hourly = `SELECT window_start, count(*)\nFROM TUMBLE(${sqlName(stream.name)}, ${sqlName(stream.time)}, INTERVAL '1 hour')\nGROUP BY window_start`;
    /** @type {(label: string, sql: string) => HTMLElement} */
    const shortcut = (label, sql) =>
      el("button", { click: () => (location.hash = addressOf("#/query", { sql })) }, label);
    fill(shortcuts, shortcut("Newest rows", newestRows(stream)), shortcut("Rows per hour", hourly));
  };
  // If the list fails, so does the card, which says why.
  streams(signal).then(
    (listed) =>
      listed.filter((own) => own.name.toLowerCase() === name.toLowerCase()).forEach(offer),
    () => {},
  );
  /** @param {Answer} answer */
  const columns = ({ rows }) => {
    const lines = rows.map(([column, type, roles]) => [column, el("code", {}, type), roles]);
    return [table(["Column", "Type", "Role"], lines), shortcuts];
  };
  return [
    heading(
      name,
      "Its schema, from its signed state.",
      el("a", { href: "#/streams" }, "All streams"),
    ),
    el(
      "div",
      { class: "grid" },
      answerCard({ title: "Columns", sql: `DESCRIBE ${identifier(name)}` }, columns, signal),
    ),
  ];
}

/**
 * The query of the last rows to have come. Each partition numbers its own rows, so `_seq` orders
 * them only if there is one.
 *
 * @param {import("../api.js").Stream} stream
 */
export function newestRows({ name, time, partitions }) {
  const dated = time === "_arrival" ? "" : `${sqlName(time)} DESC NULLS LAST, `;
  const order = partitions > 1 ? `_arrival DESC, ${dated}_seq DESC` : "_seq DESC";
  return `SELECT * FROM ${sqlName(name)} ORDER BY ${order} LIMIT 50`;
}
