// The verdict on an answer. Nothing else on the page may use its mark or its colour.

import { verifyCommand } from "./command.js";
import { openDialog } from "./dialog.js";
import { el, fill } from "./dom.js";
import { downloadButton, save } from "./download.js";
import { footprint } from "./footprint.js";
import { moment } from "./format.js";
import { icon } from "./icons.js";
import { story } from "./story.js";

/** @typedef {import("./api.js").Answer} Answer */

const NOTHING_SIGNED = "There is nothing signed to verify";

/** One line for the foot of a card, which opens the whole verdict on the answer last shown. */
export function verdictLine() {
  const node = el("button", { class: "verdict", type: "button", "aria-haspopup": "dialog" });
  /** @param {Answer} answer */
  const show = (answer) => {
    const { verdict } = answer;
    node.onclick = () => openDialog("Verdict", ...verdictInFull()(answer));
    if (!verdict) return unproved(NOTHING_SIGNED);
    const caveats = [
      verdict.is_estimate && "estimate",
      verdict.is_incomplete && "incomplete",
      verdict.is_partial && "partial window",
      verdict.warnings.length > 0 && "warning",
    ];
    return fill(
      node,
      el("span", { class: "mark" }, icon("verified"), "Verified"),
      caveats.map((caveat) => caveat && el("span", { class: "pill warn" }, caveat)),
      el("span", { class: "signer" }, verdict.signer),
      el("span", {}, el("span", { class: "roomy" }, "as of "), moment(verdict.as_of)),
      el("span", {}, verdict.size),
    );
  };
  return { show };
}

/**
 * The foot of a card whose contents rest on someone's word.
 *
 * @param {string} source
 */
export function unproved(source) {
  return el(
    "p",
    { class: "unproved" },
    icon("note"),
    el("b", {}, "Not proved"),
    el("span", {}, source),
  );
}

/** A view of all that is known of an answer. Its controls stay put while live answers go by. */
export function verdictInFull() {
  let [proof, key, file, isSaved] = ["", "", fileName(), false];
  const command = el("div");
  const download = () => {
    // A browser would rename a second file of one name, and the command would check the first.
    if (isSaved) fill(command, verifyCommand((file = fileName()), key));
    isSaved = true;
    save(
      file,
      Uint8Array.from(atob(proof), (byte) => byte.charCodeAt(0)),
    );
  };
  const saving = el(
    "div",
    { class: "stack" },
    el(
      "div",
      { class: "controls" },
      downloadButton("Download the proof", download),
      el("span", { class: "muted" }, "Anyone can then check it, in the folder that has it:"),
    ),
    command,
  );
  const tooLarge = el(
    "p",
    { class: "muted" },
    "It is too large for a browser. Save it with sworn query --proof.",
  );
  const [account, technical] = [el("div", { class: "stack" }), el("div", { class: "stack" })];
  const details = el("details", {}, el("summary", {}, "Technical details"), technical);
  /** @param {Answer} answer */
  return ({ verdict, footprints }) => {
    if (!verdict) return [unproved(NOTHING_SIGNED)];
    proof = verdict.proof ?? "";
    if (key !== verdict.key) fill(command, verifyCommand(file, (key = verdict.key)));
    fill(
      account,
      el("p", { class: "mark large" }, icon("verified"), "Verified against the publisher's key"),
      verdict.warnings.map((line) =>
        el("p", { class: "caution" }, `Warning, not verified: ${line}`),
      ),
      story(verdict, footprints),
    );
    fill(technical, particulars(verdict), footprints.map(footprint));
    return [account, proof ? saving : tooLarge, details];
  };
}

function fileName() {
  return `answer-${Math.random().toString(36).slice(2, 8)}.proof`;
}

/** @param {import("./api.js").Verdict} verdict */
function particulars(verdict) {
  /** @type {[string, import("./dom.js").Child[]][]} */
  const facts = [
    ["Question", [el("code", {}, verdict.question)]],
    ["Signed by", [el("code", {}, verdict.key)]],
    ["As of", [verdict.as_of]],
    ["Terms", verdict.particulars.map((line) => el("div", {}, line))],
    ["Proof", [verdict.size]],
  ];
  return el(
    "dl",
    {},
    facts.flatMap(([term, lines]) => [el("dt", {}, term), el("dd", {}, lines)]),
  );
}
