// Text to paste elsewhere, such as a command.

import { el, fill } from "./dom.js";
import { icon } from "./icons.js";

/**
 * The command that checks a downloaded file.
 *
 * @param {string} file
 * @param {string} key
 */
export function verifyCommand(file, key) {
  return copyable(`sworn verify ${file} --key ${key}`);
}

/** @param {string} words */
export function copyable(words) {
  const text = el("code", {}, words);
  const label = el("span", { "aria-live": "polite" }, "Copy");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      fill(label, "Copied");
    } catch {
      // A page without TLS has no clipboard.
      getSelection()?.selectAllChildren(text);
      fill(label, "Selected");
    }
  };
  const button = el("button", { type: "button", class: "chip", click: copy }, icon("copy"), label);
  return el("div", { class: "command" }, text, button);
}
