// What an answer's verdict comes to, for someone who knows nothing of proofs.

import { counted } from "./console.js";

/** @type {Record<import("../protocol.js").Failure["kind"], [string, string]>} */
export const TROUBLES = {
  rejected: [
    "These figures failed their check",
    "What the server sent is not what the publisher signed, so none of it is shown.",
  ],
  stale: [
    "These figures are out of date",
    "The server has only older figures, or this device's clock is wrong. So none is shown.",
  ],
  refused: [
    "These figures are private",
    "Access to them may have run out, or been taken back. Ask whoever shared them.",
  ],
  invalid: [
    "These figures cannot be asked for",
    "Part of the link may be missing, or the data may have changed. Ask whoever shared it.",
  ],
  failed: ["No answer just now", "The server could not be reached, or did not give an answer."],
};

export const SAVED_TROUBLE = [
  "This proof did not pass its check",
  "The file is damaged or is no proof, or the key is not its publisher's. So nothing of it is shown.",
];

/**
 * A time by this device's zone and habits.
 *
 * @param {string} time
 */
export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
}

/**
 * What changes the meaning of the figures, and so is never folded away.
 *
 * @param {import("../protocol.js").Verdict} verdict
 */
export function caveats({ isEstimate, isIncomplete, isPartial, streams }) {
  const erased = streams.reduce((sum, stream) => sum + stream.erased, 0);
  return [
    isEstimate && "These are estimates, made from a sample of the records.",
    isIncomplete && "Some figures lack recent corrections.",
    isPartial && "The records do not cover all of this period.",
    erased > 0 && `The publisher has removed ${counted(erased, "record")}.`,
  ].filter((caveat) => caveat !== false);
}

/** @param {import("../protocol.js").Stream} stream */
export function holdings({ name, rows, expired, purpose, lastArrival, isAsCounted }) {
  return [
    `${name} has ${counted(rows, "record")}.`,
    lastArrival && `The newest came on ${moment(lastArrival)}.`,
    expired > 0 && `It has let go of ${counted(expired, "older record")}.`,
    purpose && `It holds only what may be used for ${purpose}.`,
    isAsCounted && "The publisher says that its site counted them as they came.",
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * Text in which nothing can hide or reorder what is around it.
 *
 * @param {string} text
 */
export function plain(text) {
  return text.replace(/\r\n?/g, "\n").replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
}
