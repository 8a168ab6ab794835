// Confirming a subject's erasure, and its receipts.

import { verifyCommand } from "../command.js";
import { openDialog } from "../dialog.js";
import { el } from "../dom.js";
import { downloadButton, save } from "../download.js";
import { moment } from "../format.js";
import { forgetLimits } from "./consent.js";

/**
 * @param {string} subject
 * @param {string[]} held What each stream has of them.
 * @param {import("./subject.js").Change} change
 */
export function confirmErasure(subject, held, change) {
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
    forgetLimits(subject);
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

/**
 * @param {string} receipt
 * @param {string} key
 */
export function receiptEntry(receipt, key) {
  const time = /^at (\S+)$/m.exec(receipt)?.[1] ?? "";
  const file = `erasure-${time.replace(/\D/g, "").slice(0, 17)}.receipt`;
  return el(
    "div",
    { class: "stack" },
    el(
      "div",
      { class: "controls" },
      downloadButton("Download the receipt", () => save(file, receipt)),
      el("span", { class: "muted" }, `Of the erasure at ${moment(time)}. Anyone can check it:`),
    ),
    verifyCommand(file, key),
  );
}
