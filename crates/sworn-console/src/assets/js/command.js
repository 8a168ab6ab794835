// A command that runs as it is pasted.

import { el, fill } from "./dom.js";
import { icon } from "./icons.js";

/**
 * The command that checks a downloaded file.
 *
 * @param {string} file
 * @param {string} key
 */
export function verifyCommand(file, key) {
  const text = el("code", {}, `sworn verify ${file} --key ${key}`);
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
