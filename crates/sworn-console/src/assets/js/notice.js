// What stands in for figures: why there are none, or that they are on their way.

import { el } from "./dom.js";
import { icon } from "./icons.js";

/** @type {Record<string, [import("./icons.js").IconName, string, string]>} */
const KINDS = {
  rejected: ["rejected", "Proof rejected", "The answer failed its check, so none of it is shown."],
  stale: ["stale", "Answer is stale", "It is signed, but too old to count, so it is not shown."],
  refused: ["privacy", "Refused by policy", ""],
  unlisted: ["empty", "Unknown, or not granted to you", ""],
  invalid: ["warning", "That cannot be done as written", ""],
  unreachable: [
    "warning",
    "The console does not answer",
    "If it has stopped, start it again and open the new link.",
  ],
  failed: ["warning", "No answer", ""],
};

/**
 * @param {import("./api.js").Problem} problem
 * @param {boolean} [willRetry]
 */
export function trouble(problem, willRetry) {
  const [symbol, title, meaning] = KINDS[problem.kind] ?? KINDS.failed;
  return el(
    "div",
    { class: "notice", "data-kind": problem.kind },
    icon(symbol),
    el(
      "div",
      {},
      el("strong", {}, title),
      meaning && el("p", {}, meaning),
      problem.kind === "unlisted" && unlisted(problem),
      el("pre", {}, problem.message),
      willRetry && el("p", { class: "again" }, "Trying again…"),
    ),
  );
}

/** @param {import("./api.js").Problem} problem */
function unlisted({ stream, near, mend }) {
  /** @param {string} name */
  const offer = (name) =>
    mend
      ? el("button", { type: "button", class: "chip", click: () => mend(name) }, name)
      : el("a", { href: `#/streams/${name}` }, name);
  const offers = near.length > 0 ? ["Did you mean", ...near.map(offer)] : [];
  return [
    el("p", {}, "No stream that you may read here is named ", el("code", {}, stream), "."),
    el("p", { class: "controls" }, offers, el("a", { href: "#/streams" }, "See all streams")),
  ];
}

/**
 * @param {number} most The user's quota.
 * @param {() => void} click
 */
export function heldBack(most, click) {
  return el(
    "p",
    { class: "controls muted held" },
    `Paused, to leave you half of your quota of ${most} a minute.`,
    el("button", { type: "button", class: "chip", click }, "Ask now"),
  );
}

/**
 * @param {string} title
 * @param {string} [advice]
 * @param {string} [command] One that would put something there.
 */
export function empty(title, advice, command) {
  return el(
    "div",
    { class: "empty" },
    icon("empty"),
    el("strong", {}, title),
    advice && el("p", {}, advice),
    command && el("pre", { class: "code" }, command),
  );
}

export function loading() {
  return el("div", { class: "loading", role: "img", "aria-label": "Loading" });
}
