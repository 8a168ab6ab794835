// Saved queries. They stay in this browser, apart for each publisher and user.

import { openDialog } from "./dialog.js";
import { el, fill } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {{ name: string, address: string }} Saved The address has the SQL and the picture. */

/**
 * The row of links to those that there are, and a way to add one.
 *
 * @param {import("./api.js").Identity} identity
 * @param {AbortSignal} signal
 */
export function savedQueries({ key, user }, signal) {
  const place = `sworn.saved.${key}.${user ?? ""}`;
  const node = el("div", { class: "controls saved", role: "group", "aria-label": "Saved queries" });
  /** @returns {Saved[]} */
  const read = () => JSON.parse(localStorage.getItem(place) ?? "[]");
  /** @type {(name: string, ...added: Saved[]) => void} */
  const replace = (name, ...added) => {
    const all = [...read().filter((own) => own.name !== name), ...added];
    localStorage.setItem(place, JSON.stringify(all.sort((a, b) => a.name.localeCompare(b.name))));
  };
  /** @param {Saved} [deleted] */
  const show = (deleted) => {
    /** @param {Saved} own */
    const chip = (own) => {
      const click = () => {
        replace(own.name);
        show(own);
      };
      return el(
        "span",
        { class: "pill" },
        el("a", { href: `#/query?${own.address.split("?").slice(1).join("?")}` }, own.name),
        el(
          "button",
          { type: "button", class: "quiet", "aria-label": `Delete ${own.name}`, click },
          icon("close"),
        ),
      );
    };
    const undo = () => {
      if (deleted) replace(deleted.name, deleted);
      show();
    };
    const chips = read().map(chip);
    fill(
      node,
      chips.length > 0 && el("span", { class: "muted" }, "Saved"),
      chips,
      deleted && el("button", { type: "button", class: "chip", click: undo }, "Undo the deletion"),
    );
  };

  /** @param {string} address */
  const save = (address) => {
    const button = el("button", { class: "primary" }, "Save");
    const isTaken = () => read().some(({ name }) => name === input.value.trim());
    /** @type {HTMLInputElement} */
    const input = el("input", {
      required: true,
      pattern: ".*\\S.*",
      maxlength: 60,
      autofocus: true,
      input: () => fill(button, isTaken() ? "Replace the one of that name" : "Save"),
    });
    const alert = el("p", { class: "complaint", role: "alert" });
    /** @param {SubmitEvent} event */
    const submit = (event) => {
      event.preventDefault();
      try {
        replace(input.value.trim(), { name: input.value.trim(), address });
      } catch {
        return fill(alert, "This browser has no room for it. Delete another first.");
      }
      dialog.close();
      show();
    };
    const advice = el("p", { class: "muted" }, "It is kept in this browser, without its answer.");
    const form = el(
      "form",
      { class: "stack", submit },
      el("label", {}, "Name", input),
      advice,
      alert,
      button,
    );
    const dialog = openDialog("Save this query", form);
    dialog.classList.add("narrow");
  };
  addEventListener("storage", ({ key }) => key === place && show(), { signal });
  show();
  return { node, save };
}
