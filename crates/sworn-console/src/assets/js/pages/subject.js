// One person: what is held on them, what they agreed to, and their erasure.

import { Problem, call } from "../api.js";
import { awaited, card } from "../card.js";
import { el, fill } from "../dom.js";
import { downloadButton, save } from "../download.js";
import { counted, moment } from "../format.js";
import { empty, trouble } from "../notice.js";
import { answerTable, table } from "../table.js";
import { verdictLine } from "../verdict.js";
import { turns } from "../waiting.js";
import { consentTable } from "./consent.js";
import { confirmErasure, receiptEntry } from "./erasure.js";
import { purposes, statedCard } from "./policy.js";

/**
 * @typedef {[number, number][]} Runs The first and the last row number of each.
 *
 * @typedef {object} Report
 * @property {string} stream
 * @property {Runs} rows
 * @property {import("./consent.js").Consent[]} consents
 * @property {{ view: string, purpose: string, statistics: boolean, rows: Runs }[]} views
 * @property {string | null} erased
 * @property {string[]} receipts
 *
 * @typedef {import("../api.js").Answer} Answer
 * @typedef {{ report: Report, rows: Answer | null, reads: Answer }} Finding
 * @typedef {(name: string, request: object) => Promise<void>} Change
 */

/**
 * Who is looked up stays out of the address, which a browser would keep in its history.
 *
 * @param {import("../shell.js").Visit} visit
 */
export function subjectTab({ signal, identity }) {
  /** @param {import("./policy.js").Policy} policy */
  const view = (policy) =>
    policy.streams.some(({ options }) => options.subject)
      ? subjectForm(policy, identity.key, signal)
      : empty(
          "No stream has a subject",
          "Say which column names the person that a row is about:",
          "ALTER STREAM sales SET (subject = 'customer', purposes = 'analytics')",
        );
  return awaited(() => call("policy", {}, signal), view, signal);
}

/**
 * @param {import("./policy.js").Policy} policy
 * @param {string} key
 * @param {AbortSignal} signal
 */
function subjectForm(policy, key, signal) {
  const nextTurn = turns(signal);
  const input = el("input", { required: true, autocomplete: "off", spellcheck: "false" });
  const exactly = el("input", { type: "checkbox" });
  const outcome = el("div", { class: "wide", role: "status", tabindex: -1 });
  const hint = empty("Nobody is looked up yet", "Each look-up is recorded in the audit trail.");
  const findings = el("div", { class: "wide" }, hint);
  /** @param {unknown} error */
  const fail = (error) => void fill(outcome, trouble(Problem.from(error))).focus();

  /** @type {(subject: string, exact: boolean) => void} */
  const lookUp = (subject, exact) => {
    /** @type {Change} */
    const change = async (name, request) => {
      try {
        const { notice } = await call(name, { subject, exact, ...request });
        fill(outcome, told(notice)).focus();
      } catch (error) {
        fail(error);
      }
      // Even a change that seems to have failed may have lost only its reply.
      if (!signal.aborted) lookUp(subject, exact);
    };
    const exportAll = () =>
      call("export", { subject, exact }).then(({ text }) => save("subject.jsonl", text), fail);
    /** @param {Finding[]} found */
    const view = (found) => {
      const reports = found.map(({ report }) => report);
      if (!reports.some(isKnown)) return notFound(reports);
      const held = reports.map(({ rows, stream }) => `${counted(size(rows), "row")} in ${stream}`);
      const erase = { class: "danger", click: () => confirmErasure(subject, held, change) };
      const receipts = [...new Set(reports.flatMap(({ receipts }) => receipts))];
      const entries = receipts.map((receipt) => receiptEntry(receipt, key));
      return [
        el(
          "div",
          { class: "wide controls subject" },
          el("h2", {}, subject),
          downloadButton("Export", exportAll),
          reports.some(isHeld) && el("button", erase, "Erase…"),
        ),
        entries.length > 0 && card("Receipts", "wide", el("div", { class: "body" }, entries)),
        ...found.flatMap((finding) => findingCards(subject, finding, policy, change)),
      ];
    };
    const turn = nextTurn();
    fill(
      findings,
      awaited(() => call("subject", { subject, exact }, turn), view, turn, { once: true }),
    );
  };
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    fill(outcome);
    lookUp(input.value.trim(), exactly.checked);
  };
  const columns = new Set(policy.streams.flatMap(({ options }) => options.subject ?? []));
  const form = el(
    "form",
    { class: "card wide search", submit },
    el("label", {}, `Subject, by ${[...columns].join(" or ")}`, input),
    el("button", { class: "primary" }, "Look up"),
    el("label", { class: "inline" }, exactly, "Exactly this spelling"),
  );
  return [form, outcome, findings];
}

/**
 * What a change came to, and then its warnings.
 *
 * @param {string} notice
 */
function told(notice) {
  const { done = [], warnings = [] } = Object.groupBy(notice.split("\n"), (line) =>
    line.startsWith("warning:") ? "warnings" : "done",
  );
  const rest = warnings.length > 0 && el("p", { class: "muted" }, warnings.join("\n"));
  return el("div", { class: "card told" }, el("p", {}, done.join("\n")), rest);
}

/** @param {Report} report */
function isHeld({ rows, consents }) {
  return rows.length > 0 || consents.length > 0;
}

/** @param {Report} report */
function isKnown(report) {
  return isHeld(report) || report.erased !== null || report.receipts.length > 0;
}

/** @param {Report[]} reports */
function notFound(reports) {
  const streams = [...new Set(reports.map(({ stream }) => stream))].join(" or ");
  return empty(
    "Not found",
    `No row, consent or erasure in ${streams} is theirs. Check the spelling.`,
  );
}

/** @param {Runs} runs */
function size(runs) {
  return runs.reduce((total, [first, last]) => total + last - first + 1, 0);
}

/**
 * @param {string} subject
 * @param {Finding} finding
 * @param {import("./policy.js").Policy} policy
 * @param {Change} change
 */
function findingCards(subject, { report, rows, reads }, policy, change) {
  const { stream, views, erased } = report;
  const places = [
    [
      stream,
      erased !== null ? `Erased at ${moment(erased)}` : rows ? "Collected" : "Nothing collected",
      counted(size(report.rows), "row"),
    ],
    ...views.map(({ view, purpose, statistics, rows }) => [
      view,
      `View for ${purpose}`,
      statistics ? "In statistics" : counted(size(rows), "row"),
    ]),
  ];
  const asked = purposes(policy)
    .filter((own) => own.stream === stream && own.basis === "consent" && own.end === undefined)
    .map(({ purpose }) => purpose);
  const isCut = rows && rows.total < size(report.rows);
  return [
    statedCard(`Consent in ${stream}`, "half", consentTable(subject, report, asked, change)),
    statedCard(`Held in ${stream} and its views`, "half", table(["Where", "How", "Has"], places)),
    rows &&
      selection(`${isCut ? "The first of their" : "Their"} rows in ${stream}`, rows, "No rows"),
    selection(
      `Reads of ${stream} and its views that may have reached them`,
      reads,
      "No such reads",
    ),
  ];
}

/**
 * The card of verified rows that were picked out by the report.
 *
 * @param {string} title
 * @param {Answer} answer
 * @param {string} ifNone
 */
function selection(title, answer, ifNone) {
  const caveat = el(
    "p",
    { class: "muted" },
    "The rows are verified. Which concern this subject is the publisher's word.",
  );
  const body = el("div", { class: "body" }, caveat, answerTable(empty(ifNone))(answer));
  return card(title, "wide", body, el("footer", {}, verdictLine().show(answer)));
}
