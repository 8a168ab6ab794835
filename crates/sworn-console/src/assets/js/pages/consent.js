// A subject's consents with their limits, and recording or withdrawing one.

import { openDialog } from "../dialog.js";
import { actionButton, el } from "../dom.js";
import { moment } from "../format.js";
import { empty } from "../notice.js";
import { table } from "../table.js";

/**
 * @typedef {{ until: string | null, retention: string | null, columns: string[] | null }} Limits
 * @typedef {Limits & { purpose: string, granted: boolean, from_seq: number }} Consent
 * @typedef {import("./subject.js").Change} Change
 */

/**
 * A publisher keeps nothing of a withdrawn consent, so the tab keeps its limits for the next one.
 *
 * @param {string} subject
 */
function limitsPrefix(subject) {
  return `sworn.limits.${JSON.stringify(subject)}`;
}

/** @param {string} subject */
export function forgetLimits(subject) {
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(limitsPrefix(subject))) sessionStorage.removeItem(key);
  }
}

/**
 * @param {string} subject
 * @param {import("./subject.js").Report} report
 * @param {string[]} asked The stream's purposes that need consent.
 * @param {Change} change
 */
export function consentTable(subject, { stream, consents }, asked, change) {
  const names = new Set([...asked, ...consents.map(({ purpose }) => purpose)]);
  if (names.size === 0) return empty("No purpose needs consent");
  const rows = [...names].sort().map((purpose) => {
    const [given, key] = [
      inForce(purpose, consents),
      `${limitsPrefix(subject)} ${stream} ${purpose}`,
    ];
    /** @type {Limits | null} */
    const former = JSON.parse(sessionStorage.getItem(key) ?? "null");
    const withdraw = () => {
      sessionStorage.setItem(key, JSON.stringify(given.at(-1)));
      return change("consent", { stream, purpose, is_granted: false });
    };
    const record = () =>
      askTerms(purpose, former, (terms) =>
        change("consent", { stream, purpose, is_granted: true, ...terms }),
      );
    const [verb, action] = given.length > 0 ? ["Withdraw", withdraw] : ["Record…", record];
    const lines = given.map((own) => `Given, from row ${own.from_seq}${describe(own)}`);
    return [
      el("code", {}, purpose),
      el("span", { class: "wrap narrow" }, lines.join("\n") || "Not given"),
      actionButton({ class: "chip", "aria-label": `${verb} ${purpose}` }, action, verb),
    ];
  });
  return table(["Purpose", "Consent", "Change"], rows);
}

/**
 * The consents that still decide for some rows, oldest first. The newest that covers a row decides,
 * so a part can be withdrawn from a purpose that was given.
 *
 * @param {string} purpose
 * @param {Consent[]} consents
 */
function inForce(purpose, consents) {
  const covering = consents.filter((own) => `${purpose}.`.startsWith(`${own.purpose}.`));
  return covering.filter(
    ({ granted, from_seq }, place) =>
      granted && !covering.slice(place + 1).some((newer) => newer.from_seq <= from_seq),
  );
}

/** @param {Limits} limits */
function describe({ until, retention, columns }) {
  const terms = [
    until && `until ${moment(until)}`,
    retention && `each row for ${retention}`,
    columns && `only the columns ${columns.join(", ")}`,
  ];
  return terms.map((term) => (term ? `; ${term}` : "")).join("");
}

/**
 * @param {string} purpose
 * @param {Limits | null} former
 * @param {(terms: object) => void} record
 */
function askTerms(purpose, former, record) {
  /** @type {(label: string, name: string, value: string | null | undefined, placeholder: string) => Node} */
  const field = (label, name, value, placeholder) =>
    el(
      "label",
      {},
      label,
      el("input", { name, value: value ?? "", placeholder, autocapitalize: "off" }),
    );
  const past = el("input", { type: "checkbox" });
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    const limits = [...new FormData(form)].map(([name, text]) => [
      name,
      String(text).trim() || null,
    ]);
    dialog.close();
    record({ ...Object.fromEntries(limits), includes_past: past.checked });
  };
  const advice =
    former && describe(former)
      ? "These are the limits of the consent that was withdrawn."
      : "Enter any limits that they set. Those of an earlier consent do not carry over.";
  /** @type {HTMLFormElement} */
  const form = el(
    "form",
    { class: "stack", submit },
    el("p", { class: "muted" }, advice),
    field(
      "Only these columns",
      "columns",
      former?.columns?.join(", "),
      "All, or such as item, total",
    ),
    field("Use each row for", "retention", former?.retention, "No limit, or such as 30 days"),
    field("Until", "until", former?.until, "No end, or such as 2030-01-01"),
    el("label", { class: "inline" }, past, "It covers their earlier rows too"),
    el("button", { class: "primary" }, "Record consent"),
  );
  const dialog = openDialog(`Record consent to ${purpose}`, form);
  dialog.classList.add("narrow");
}
