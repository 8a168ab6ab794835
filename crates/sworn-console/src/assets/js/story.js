// A proof in plain words and one bar, for a reader who has never met a hash tree.

import { el } from "./dom.js";
import { FATES, tally } from "./footprint.js";
import { counted, grouped, moment } from "./format.js";
import { icon } from "./icons.js";

const CHECKERS = {
  reader: "The sworn command that serves this page",
  publisher: "The publisher, which serves this page,",
};

/**
 * @param {import("./api.js").Verdict} verdict
 * @param {import("./footprint.js").Footprint[]} footprints
 */
export function story({ as_of, checked_by }, footprints) {
  const names = [...new Set(footprints.map(({ stream }) => stream))];
  const accounts = names.flatMap((name) => account(name, footprints) ?? []);
  const steps = [
    step(
      "signed",
      "The publisher signed the data",
      `At ${moment(as_of)} it signed a fingerprint of its rows. Adding, dropping or changing any one of them would change that fingerprint.`,
    ),
    accounts.length > 0
      ? step("streams", "The server accounted for every row", ...accounts)
      : step("streams", "The server passed that on", "This answer needed no rows."),
    step(
      "verified",
      "The pieces fit the signature",
      `${CHECKERS[checked_by]} rebuilt the fingerprint from what was sent, found that it matches, and worked out the answer itself.`,
    ),
  ];
  return [
    el("ol", { class: "story" }, steps),
    el(
      "p",
      { class: "muted" },
      "So no server in between can have changed this answer. That does not show that what the publisher recorded is true.",
      checked_by === "publisher" && " To rely on no one else's check, run it yourself.",
    ),
  ];
}

/**
 * @param {import("./icons.js").IconName} symbol
 * @param {string} title
 * @param {...import("./dom.js").Child} contents
 */
function step(symbol, title, ...contents) {
  return el("li", {}, icon(symbol), el("strong", {}, title), el("div", {}, contents));
}

/**
 * What became of one stream's rows, in all its partitions.
 *
 * @param {string} stream
 * @param {import("./footprint.js").Footprint[]} footprints
 */
function account(stream, footprints) {
  const own = footprints.filter((print) => print.stream === stream);
  const fates = FATES.map(([fate, label]) => ({ fate, label, rows: tally(own, fate) }));
  const met = fates.filter(({ rows }) => rows > 0);
  if (met.length === 0) return null;
  const total = met.reduce((sum, { rows }) => sum + rows, 0);
  const parts = met.map(({ fate, rows }) => {
    const part = el("span", { class: fate });
    part.style.flexGrow = String((100 * rows) / total);
    return part;
  });
  return el(
    "figure",
    { class: "account" },
    el("figcaption", {}, `${counted(total, "row")} of ${stream}`),
    el("div", { class: "shares", "aria-hidden": "true" }, parts),
    el(
      "ul",
      { class: "legend" },
      met.map(({ fate, label, rows }) =>
        el("li", { class: fate }, el("b", {}, grouped(rows)), ` ${label}`),
      ),
    ),
  );
}
