// One person: what is held on them, what they agreed to, and their erasure.

import { Problem, call } from "../api.js";
import { awaited, card } from "../card.js";
import { openDialog } from "../dialog.js";
import { el, fill } from "../dom.js";
import { downloadButton, save } from "../download.js";
import { capitalised, counted, moment } from "../format.js";
import { turns } from "../live.js";
import { empty, trouble } from "../notice.js";
import { answerTable, table } from "../table.js";
import { verdictLine } from "../verdict.js";
import { purposes, statedCard } from "./policy.js";

/**
 * @typedef {[number, number][]} Runs The first and the last row number of each.
 *
 * @typedef {object} Report
 * @property {string} stream
 * @property {Runs} rows
 * @property {{ purpose: string, granted: boolean, from_seq: number, until: string | null }[]} consents
 * @property {{ view: string, purpose: string, statistics: boolean, rows: Runs }[]} views
 * @property {string | null} erased
 *
 * @typedef {import("../api.js").Answer} Answer
 * @typedef {{ report: Report, rows: Answer | null, reads: Answer }} Finding
 * @typedef {(name: string, request: object) => Promise<void>} Change
 */

/** @param {AbortSignal} signal */
export function subjectTab(signal) {
  /** @param {import("./policy.js").Policy} policy */
  const view = (policy) =>
    policy.streams.some(({ options }) => options.subject)
      ? subjectForm(policy, signal)
      : empty(
          "No stream has a subject",
          "Say which column names the person that a row is about:",
          "ALTER STREAM sales SET (subject = 'customer', purposes = 'analytics')",
        );
  return awaited(() => call("policy", {}, signal), view, signal);
}

/**
 * @param {import("./policy.js").Policy} policy
 * @param {AbortSignal} signal
 */
function subjectForm(policy, signal) {
  const nextTurn = turns(signal);
  const input = el("input", { required: true, autocomplete: "off", spellcheck: "false" });
  const exactly = el("input", { type: "checkbox" });
  const outcome = el("div", { class: "wide", role: "status", tabindex: -1 });
  const hint = empty("Nobody is looked up yet", "Each look-up is recorded in the audit trail.");
  const findings = el("div", { class: "wide" }, hint);
  /** @param {unknown} error */
  const fail = (error) => void fill(outcome, trouble(Problem.from(error))).focus();

  /** @param {string} subject */
  const lookUp = (subject) => {
    const exact = exactly.checked;
    /** @type {Change} */
    const change = (name, request) =>
      call(name, { subject, exact, ...request }).then((reply) => {
        fill(outcome, done(reply)).focus();
        lookUp(subject);
      }, fail);
    const exportAll = () =>
      call("export", { subject, exact }).then(({ text }) => save("subject.jsonl", text), fail);
    /** @param {Finding[]} found */
    const view = (found) => [
      el(
        "div",
        { class: "wide controls subject" },
        el("h2", {}, subject),
        downloadButton("Export", exportAll),
        el(
          "button",
          { class: "danger", click: () => confirmErasure(subject, found, change) },
          "Erase…",
        ),
      ),
      ...found.flatMap((finding) => findingCards(finding, policy, change)),
    ];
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
    lookUp(input.value.trim());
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

/** @param {{ notice: string, receipt?: string, signer?: string }} reply */
function done({ notice, receipt, signer }) {
  return el(
    "div",
    { class: "card controls" },
    el(
      "p",
      { class: "told" },
      capitalised(notice),
      receipt && `. The receipt is signed by ${signer}.`,
    ),
    receipt && downloadButton("Download the receipt", () => save("erasure.receipt", receipt)),
  );
}

/** @param {Runs} runs */
function size(runs) {
  return runs.reduce((total, [first, last]) => total + last - first + 1, 0);
}

/**
 * @param {Finding} finding
 * @param {import("./policy.js").Policy} policy
 * @param {Change} change
 */
function findingCards({ report, rows, reads }, policy, change) {
  const { stream, views, erased } = report;
  const places = [
    [
      stream,
      erased === null ? "Collected" : `Erased at ${moment(erased)}`,
      counted(size(report.rows), "row"),
    ],
    ...views.map(({ view, purpose, statistics, rows }) => [
      view,
      `View for ${purpose}`,
      statistics ? "In statistics" : counted(size(rows), "row"),
    ]),
  ];
  const isCut = rows && rows.total < size(report.rows);
  return [
    statedCard(`Consent in ${stream}`, "half", consents(report, policy, change)),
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

/**
 * @param {Report} report
 * @param {import("./policy.js").Policy} policy
 * @param {Change} change
 */
function consents({ stream, consents }, policy, change) {
  const asked = purposes(policy).filter((own) => own.stream === stream && own.basis === "consent");
  const names = new Set([...asked, ...consents].map(({ purpose }) => purpose));
  if (names.size === 0) return empty("No purpose needs consent");
  const past = el("input", { type: "checkbox" });
  const rows = [...names].sort().map((purpose) => {
    // The most specific entry decides: a part can be withdrawn from a purpose that was given.
    const entry = consents
      .filter((own) => `${purpose}.`.startsWith(`${own.purpose}.`))
      .sort((a, b) => a.purpose.length - b.purpose.length)
      .at(-1);
    const until = entry?.until ? `, until ${moment(entry.until)}` : "";
    const state = entry?.granted ? `Given, from row ${entry.from_seq}${until}` : "Not given";
    const [verb, is_granted] = entry?.granted ? ["Withdraw", false] : ["Record", true];
    const click = () =>
      change("consent", { stream, purpose, is_granted, includes_past: past.checked });
    return [
      el("code", {}, purpose),
      state,
      el("button", { class: "chip", "aria-label": `${verb} ${purpose}`, click }, verb),
    ];
  });
  return el(
    "div",
    { class: "stack" },
    table(["Purpose", "Consent", "Change"], rows),
    el("label", { class: "inline" }, past, "New consent covers earlier rows too"),
  );
}

/**
 * @param {string} subject
 * @param {Finding[]} found
 * @param {Change} change
 */
function confirmErasure(subject, found, change) {
  const held = found.map(
    ({ report }) => `${counted(size(report.rows), "row")} in ${report.stream}`,
  );
  const erase = el("button", { class: "danger solid", disabled: true }, "Erase for good");
  const input = el("input", {
    autocomplete: "off",
    autofocus: true,
    input: (event) => (erase.disabled = event.target.value !== subject),
  });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    dialog.close();
    change("erase", { confirmation: input.value });
  };
  const dialog = openDialog(
    "Erase this subject?",
    el(
      "p",
      {},
      `This erases their consents and ${held.join(", ")}, from every view and honest mirror too. It cannot be undone.`,
    ),
    el(
      "form",
      { class: "stack", submit },
      el("label", {}, el("span", {}, "Type ", el("code", {}, subject), " to confirm"), input),
      el(
        "div",
        { class: "controls" },
        erase,
        el("button", { type: "button", click: () => dialog.close() }, "Cancel"),
      ),
    ),
  );
  dialog.classList.add("narrow");
}
