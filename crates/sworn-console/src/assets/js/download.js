// Saving what the page holds as a file.

import { actionButton, el } from "./dom.js";
import { icon } from "./icons.js";

/** Long enough for a browser to have read it. */
const KEEP_MS = 60_000;

/**
 * @param {string} name
 * @param {BlobPart} contents
 */
export function save(name, contents) {
  const url = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  el("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), KEEP_MS);
}

/**
 * @param {string} label
 * @param {() => unknown} click
 */
export function downloadButton(label, click) {
  return actionButton({}, click, icon("download"), label);
}
