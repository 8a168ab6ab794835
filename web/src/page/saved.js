// Checking a saved proof, which takes no network.

import { verify } from "../client.js";
import { SwornError } from "../error.js";
import { MAX_PROOF_BYTES } from "../transport.js";
import { el, fill } from "./console.js";
import { Panel } from "./panel.js";

/**
 * The form that takes a proof, which can also be dropped anywhere on the page.
 *
 * @param {import("../client.js").Demands} demands
 * @param {AbortSignal} signal
 */
export function savedProofs({ key: given, witnesses, quorum }, signal) {
  const key = el("input", {
    name: "key",
    value: given,
    spellcheck: "false",
    autocapitalize: "off",
  });
  const chooser = el("input", { type: "file" });
  const result = el("div", { class: "stack" });
  /** @type {File | undefined} */
  let last;

  /** @param {File} [file] */
  const check = async (file) => {
    if (!(last = file ?? last)) return;
    const { name, size } = last;
    const host = el("div", { id: "saved" });
    const panel = new Panel(host, { signal });
    const note =
      "A saved proof shows what was so at its own time. Open its verdict to see what it was asked.";
    fill(result, el("p", {}, el("b", {}, name), `: ${note}`), host);
    result.scrollIntoView({ block: "nearest" });
    try {
      if (size > MAX_PROOF_BYTES)
        throw new SwornError({ kind: "failed", message: "it is over 1 GiB" });
      panel.show(await verify(await last.arrayBuffer(), { witnesses, quorum, key: key.value }));
    } catch (error) {
      panel.fail(error, true);
    }
  };

  key.addEventListener("change", () => check());
  chooser.addEventListener("change", () => check(chooser.files?.[0]));
  addEventListener("dragover", (event) => event.preventDefault(), { signal });
  /** @param {DragEvent} event */
  const drop = (event) => {
    event.preventDefault();
    check(event.dataTransfer?.files[0]);
  };
  addEventListener("drop", drop, { signal });

  const node = el(
    "section",
    { class: "stack" },
    el("h2", {}, "Check a saved proof"),
    el(
      "p",
      { class: "muted" },
      "Drop it on this page, or choose it here. It does not leave this device.",
    ),
    el("label", {}, "The publisher's key", key),
    el("label", {}, "The proof", chooser),
    result,
  );
  return { node, key };
}
