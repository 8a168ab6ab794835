// The audit trail: its events by stream, user, action and time, and who has read a stream.

import { note } from "../address.js";
import { streams } from "../api.js";
import { answerCard } from "../card.js";
import { csvButton } from "../csv.js";
import { el, fill, menu } from "../dom.js";
import { literal } from "../format.js";
import { empty } from "../notice.js";
import { answerTable } from "../table.js";
import { turns } from "../waiting.js";

/** @typedef {Record<string, string | undefined>} Filters `before` is the `_seq` that a page is below. */

/** A ticket is a read through a mirror, and a disclosure is a mirror's own copy. */
const READS = ["query", "watch", "ticket", "disclosure"];
const ACTIONS = [...READS, "refusal", "policy", "consent", "erasure", "export"];
const PAGE = 100;
const COLUMNS = "who, action, stream, mirror, outcome, requests, purpose, statement";

/** @param {import("../shell.js").Visit} visit */
export function auditTab({ signal, state }) {
  const [trail, nextTurn] = [el("div", { class: "grid" }), turns(signal)];
  /** @type {Filters} */
  let filters = Object.fromEntries(state);
  /** @param {Filters} changes */
  const show = (changes) => {
    filters = { ...filters, ...changes };
    note(changes, { isStep: true });
    const turn = nextTurn();
    fill(trail, filters.stream && readers(filters, turn), events(filters, show, turn));
  };
  /** @type {(label: string, name: string, attributes: import("../dom.js").Attributes) => Node} */
  const field = (label, name, attributes) =>
    el("label", {}, label, el("input", { name, value: filters[name], ...attributes }));
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    const { Action, ...fields } = Object.fromEntries(
      [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]),
    );
    show({ ...fields, action: Action, before: "" });
  };
  const names = el("datalist", { id: "audited" });
  const actions = [["", "Any"], ["read", "Any read"], ...ACTIONS];
  const action = menu("Action", actions, filters.action ?? "", () => form.requestSubmit());
  action.className = "";
  /** @type {HTMLFormElement} */
  const form = el(
    "form",
    { class: "card filters", submit },
    field("Stream or view", "stream", {
      list: names.id,
      placeholder: "Any",
      autocapitalize: "off",
    }),
    field("User", "who", { placeholder: "Anyone", autocapitalize: "off" }),
    action,
    field("From, in UTC", "from", { type: "datetime-local" }),
    field("Until, in UTC", "until", { type: "datetime-local" }),
    el("button", { class: "primary" }, "Show"),
    names,
  );
  // A name can be typed without the list, as one that has been dropped must be.
  streams(signal, true).then(
    (listed) =>
      fill(
        names,
        listed.map(({ name }) => el("option", { value: name })),
      ),
    () => {},
  );
  show({});
  return el("div", { class: "stack" }, form, trail);
}

/**
 * @param {Filters} filters
 * @param {...string} more
 */
function where({ stream, who, action, from, until }, ...more) {
  /** @param {string} time */
  const instant = (time) => `TIMESTAMP ${literal(time.replace(/T(\d\d:\d\d)$/, " $1:00"))}`;
  const terms = [
    stream && `lower(stream) = ${literal(stream.toLowerCase())}`,
    who && `lower(who) = ${literal(who.toLowerCase())}`,
    action && `action IN (${(action === "read" ? READS : [action]).map(literal).join(", ")})`,
    from && `last_ts >= ${instant(from)}`,
    until && `ts < ${instant(until)}`,
    ...more,
  ].filter(Boolean);
  return terms.length > 0 ? ` WHERE ${terms.join(" AND ")}` : "";
}

/**
 * One line for each reader and way, however many events the others have.
 *
 * @param {Filters} filters
 * @param {AbortSignal} signal
 */
function readers(filters, signal) {
  const how =
    "CASE action WHEN 'ticket' THEN 'through a mirror' WHEN 'disclosure' THEN 'copied it' ELSE 'at the publisher' END";
  const sql =
    `SELECT who, ${how} AS how, mirror, date_trunc('second', min(ts)) AS "first", ` +
    `date_trunc('second', max(last_ts)) AS "last", sum(requests) AS requests ` +
    `FROM _audit${where({ ...filters, action: "read" })} GROUP BY 1, 2, 3 ORDER BY 5 DESC`;
  const tabulate = answerTable(empty("Nobody", "The proof shows that the trail has no such read."));
  const caveat = el(
    "p",
    { class: "muted" },
    "Of a read through a mirror, the trail has the ticket that let the user in, and not what they asked. Anyone can read a public stream at a mirror unrecorded.",
  );
  const frame = { title: `Who read ${filters.stream}`, sql, atPublisher: true };
  return answerCard(frame, (answer) => [tabulate(answer), caveat].flat(), signal);
}

/**
 * @param {Filters} filters
 * @param {(changes: Filters) => void} show
 * @param {AbortSignal} signal
 */
function events(filters, show, signal) {
  const before = /^\d+$/.test(filters.before ?? "") ? [`_seq < ${filters.before}`] : [];
  // One more than a page tells whether there are older ones.
  const sql =
    `SELECT _seq, date_trunc('second', ts) AS time, ${COLUMNS} FROM _audit${where(filters, ...before)} ` +
    `ORDER BY _seq DESC LIMIT ${PAGE + 1}`;
  const all = `SELECT * FROM _audit${where(filters)} ORDER BY _seq DESC`;
  const tabulate = answerTable(
    empty("No such events", "The proof shows that the trail has none."),
    csvButton("audit.csv", all, true),
  );
  /** @type {(label: string, before: string) => Node} */
  const turnTo = (label, before) => el("button", { click: () => show({ before }) }, label);
  /** @param {import("../api.js").Answer} answer */
  const view = (answer) => {
    const rows = answer.rows.slice(0, PAGE);
    const page = { columns: answer.columns.slice(1), rows: rows.map((row) => row.slice(1)) };
    const turners = [
      before.length > 0 && turnTo("Newest", ""),
      answer.total > PAGE && turnTo("Older", rows[rows.length - 1][0] ?? ""),
    ];
    const pages = turners.some(Boolean) && el("div", { class: "controls" }, turners);
    return [tabulate({ ...answer, ...page, total: rows.length }), pages].flat();
  };
  const title = before.length > 0 ? "Older events" : "Newest events";
  return answerCard({ title, sql, atPublisher: true }, view, signal);
}
