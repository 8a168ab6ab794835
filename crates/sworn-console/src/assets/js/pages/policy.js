// Purposes, retention, views, grants and users, as the publisher lists them.

import { call, streams } from "../api.js";
import { awaited, card } from "../card.js";
import { el } from "../dom.js";
import { capitalised, moment } from "../format.js";
import { empty } from "../notice.js";
import { table } from "../table.js";
import { unproved } from "../verdict.js";

/**
 * @typedef {{ name: string, options: Record<string, string | undefined> }} Named
 *
 * @typedef {object} Policy
 * @property {Named[]} streams A stream comes once for its options, and once for each list of purposes.
 * @property {(Named & { sql: string })[]} views
 * @property {(Named & { superuser: boolean })[]} users
 * @property {{ privileges: string[], stream: string, users: (string | null)[], until: string | null, may_grant: boolean }[]} grants
 * @property {string[]} unread Statements that fit none of those lists.
 */

/**
 * @typedef {object} Purpose One purpose on one legal basis, for an unbroken run of a stream's rows.
 * @property {string} stream
 * @property {string | undefined} subject
 * @property {string} purpose
 * @property {string} basis
 * @property {string} start The first row, which is empty if that differs by partition.
 * @property {string} [end] The row after the last, unless it is still declared.
 */

/** @param {Policy} policy */
export function purposes({ streams }) {
  return [...Map.groupBy(streams, ({ name }) => name)].flatMap(([stream, own]) => {
    const subject = own.find(({ options }) => options.subject)?.options.subject;
    /** @type {Purpose[]} */
    const runs = [];
    for (const { options } of own.filter(({ options }) => options.purposes !== undefined)) {
      const start = options.purposes_from ?? "";
      const declared = (options.purposes ?? "")
        .split(", ")
        .filter(Boolean)
        .map((text) => {
          const [purpose, basis = "consent"] = text.split(/ \(|\)/);
          return { stream, subject, purpose, basis, start };
        });
      const open = runs.filter(({ end }) => end === undefined);
      /** @type {(list: Purpose[], one: Purpose) => boolean} */
      const has = (list, one) =>
        list.some(({ purpose, basis }) => purpose === one.purpose && basis === one.basis);
      for (const run of open) if (!has(declared, run)) run.end = start;
      runs.push(...declared.filter((one) => !has(open, one)));
    }
    return runs;
  });
}

/**
 * The card of what the publisher says.
 *
 * @param {string} title
 * @param {string} size
 * @param {...import("../dom.js").Child} contents
 */
export function statedCard(title, size, ...contents) {
  const foot = el("footer", {}, unproved("The publisher's word"));
  return card(title, size, el("div", { class: "body" }, contents), foot);
}

/** @param {import("../shell.js").Visit} visit */
export function policyTab({ signal }) {
  const ask = async () => ({
    policy: await call("policy", {}, signal),
    listed: await streams(signal, true),
  });
  return awaited(ask, cards, signal);
}

/** @param {{ policy: Policy, listed: import("../api.js").Stream[] }} found */
function cards({ policy, listed }) {
  /** @type {(heads: string[], rows: import("../dom.js").Child[][], none: string, sql: string) => Node} */
  const listing = (heads, rows, none, sql) =>
    rows.length > 0 ? table(heads, rows) : empty(none, "Add one with sworn sql:", sql);
  /** @param {Named["options"]} options */
  const terms = (options) =>
    Object.entries(options)
      .map((pair) => pair.join(" = "))
      .join(", ");

  /** @param {Purpose} run */
  const entry = ({ stream, subject, purpose, basis }) => [
    stream,
    el("code", {}, purpose),
    subject ? basis.replaceAll("_", " ") : "None needed: no subject",
    subject ?? "",
  ];
  /** @param {Purpose} run */
  const hasRows = ({ stream, end }) =>
    end === "" || Number(end) > (listed.find(({ name }) => name === stream)?.first_row ?? 0);
  const runs = purposes(policy);
  const declared = runs
    .filter(({ end }) => end === undefined)
    .map((run) => [
      ...entry(run),
      run.start === "0" ? "All" : run.start ? `From ${run.start} on` : "Since it was declared",
    ]);
  const removed = runs
    .filter((run) => run.end !== undefined && hasRows(run))
    .map((run) => [
      ...entry(run),
      run.end ? `${run.start} to ${Number(run.end) - 1}` : "Until it was removed",
    ]);
  const heads = ["Stream", "Purpose", "Legal basis", "Subject", "Rows"];
  const kept = listed
    .filter(({ is_view }) => !is_view)
    .map(({ name, retention }) => {
      /** @param {string} option */
      const isNeeded = (option) =>
        policy.streams.some((own) => own.name === name && own.options[option] === "needed");
      const limit = capitalised(retention ?? "until erased");
      return [
        name,
        limit + (isNeeded("retention") ? ", as its granted views need" : ""),
        isNeeded("collect") ? "Only what granted views need" : "Everything",
      ];
    });
  const views = policy.views.map(({ name, sql, options: { purpose, ...rest } }) => [
    name,
    el("code", {}, purpose),
    terms(rest),
    el("code", { class: "wrap" }, sql),
  ]);
  const grants = policy.grants.map(({ privileges, stream, users, until, may_grant }) => [
    stream,
    users.map((user) => user ?? "The public").join(", "),
    privileges.join(", ") + (may_grant ? ", and may pass it on" : ""),
    until === null ? "No end" : moment(until),
  ]);
  const users = policy.users.map(({ name, superuser, options }) => [
    name,
    superuser ? "Superuser" : options.mirror ? "Mirror" : "User",
    terms(options),
  ]);
  const unread = el("pre", { class: "code" }, policy.unread.join("\n"));
  return [
    policy.unread.length > 0 && statedCard("Also in force", "wide", unread),
    statedCard(
      "Purposes",
      "wide",
      listing(
        heads,
        declared,
        "No purposes",
        "ALTER STREAM sales SET (subject = 'customer', purposes = 'analytics')",
      ),
    ),
    removed.length > 0 &&
      statedCard(
        "Removed purposes",
        "wide",
        el(
          "p",
          { class: "muted" },
          "No new row is collected for these. Rows that were may still be used for them.",
        ),
        table(heads, removed),
      ),
    kept.length > 0 &&
      statedCard("Retention", "wide", table(["Stream", "Keeps", "Collects"], kept)),
    statedCard(
      "Views",
      "wide",
      listing(
        ["View", "Purpose", "Terms", "Shows"],
        views,
        "No views",
        "CREATE VIEW research WITH (purpose = 'analytics') AS SELECT …",
      ),
    ),
    statedCard(
      "Grants",
      "half",
      listing(
        ["On", "To", "Right", "Until"],
        grants,
        "No grants",
        "GRANT SELECT ON research TO lab",
      ),
    ),
    statedCard(
      "Users",
      "half",
      listing(["Name", "Kind", "Options"], users, "No users", "CREATE USER lab"),
    ),
  ];
}
