// How the mirrors answer, and what the edges report.

import { call, streams } from "../api.js";
import { answerCard, awaited, card, reportCard } from "../card.js";
import { el, heading } from "../dom.js";
import { capitalised, grouped, identifier, moment } from "../format.js";
import { empty } from "../notice.js";
import { answerTable, table } from "../table.js";

/**
 * @typedef {object} Probe
 * @property {string} url
 * @property {Fault} [problem] Why it gave no list.
 * @property {string | null} [lag] What it says of itself.
 * @property {{ name: string, rows: number, age_ms: number, problem: Fault | null }[]} [streams]
 * @property {string[]} [unseen] Streams that are granted to it, and were not in its list.
 * @property {boolean} [sees_private] Whether its list would have had those.
 *
 * @typedef {{ kind: string, message: string }} Fault
 */

const GAP_MS = 3000;
const DRIFT_MS = 60_000;
const COUNTS = ["requests", "forged", "expired", "out_of_range", "withheld", "lost", "crashes"];
const STATES = new Map([
  ["rejected", "Rejected"],
  ["stale", "Stale"],
  ["refused", "Refusing"],
]);

/** @type {import("../shell.js").Page} */
export function healthPage({ signal, identity }) {
  const probes = {
    title: "Mirrors",
    gap: GAP_MS,
    source: "A probe of signed heads. A mirror that passes can still lie in any answer.",
  };
  const devices = { title: "Devices", gap: GAP_MS, source: "The controller's word" };
  /** @param {import("../api.js").Stream[]} listed */
  const edges = (listed) => {
    const own = listed.filter(
      ({ name, application }) => application && name.toLowerCase() === `${application}_health`,
    );
    if (own.length > 0) return own.map(({ name }) => edgeCard(name, signal));
    return card(
      "Edges",
      "wide",
      empty(
        "No edge's counts that you may read",
        "They are in each application's stream NAME_health.",
      ),
    );
  };
  /** @type {<Result>(frame: typeof probes, name: string, view: import("../card.js").View<Result>) => Node} */
  const report = (frame, name, view) =>
    el(
      "div",
      { class: "grid" },
      reportCard(frame, () => call(name, {}, signal), view, signal),
    );
  return [
    heading("Health", "Whether mirrors keep up, and edges count."),
    // A reader of servers probes its own, which takes no rights.
    (identity.may_govern || identity.user === null) && report(probes, "mirrors", mirrorList),
    awaited(() => streams(signal), edges, signal),
    identity.may_govern && report(devices, "devices", deviceList),
  ];
}

/** @param {Probe[]} probes */
function mirrorList(probes) {
  if (probes.length === 0) {
    return empty(
      "No mirror is known here",
      "A publisher knows the mirrors that have users. To add one:",
      "CREATE USER cdn WITH (mirror = 'https://cdn.example')",
    );
  }
  return probes.map((probe) => {
    const { url, problem, lag, streams = [] } = probe;
    const faults = streams.filter(({ problem }) => problem).length;
    const state = problem
      ? faultPill(problem)
      : faults > 0
        ? pill(`Answering, with ${faults} of ${streams.length} streams at fault`, "warn")
        : pill("Answering", lag ? "warn" : "");
    const remark = problem?.message ?? lag;
    const rows = streamRows(probe);
    return el(
      "div",
      { class: "stack" },
      el("p", { class: "controls" }, el("b", {}, url), state),
      remark && el("p", { class: "muted" }, capitalised(remark)),
      rows.length > 0
        ? table(["Stream", "State", "Signed", "Rows"], rows)
        : !problem && el("p", { class: "muted" }, "It holds no stream that you may read."),
    );
  });
}

/** @param {Probe} probe */
function streamRows({ streams = [], unseen = [], sees_private }) {
  const held = streams.map(({ name, rows, age_ms, problem }) => [
    name,
    problem ? faultPill(problem) : pill("Current"),
    `${grouped((age_ms / 1000).toFixed(1))} s ago`,
    grouped(rows),
  ]);
  const absent = sees_private ? "Granted, but not held" : "Private, and not checked without TLS";
  return [...held, ...unseen.map((name) => [name, pill(absent, "warn"), "", ""])];
}

/** @param {Fault} fault */
function faultPill({ kind, message }) {
  return el("span", { class: "pill bad", title: message }, STATES.get(kind) ?? "No answer");
}

/**
 * @param {string} text
 * @param {string} [tone]
 */
function pill(text, tone = "") {
  return el("span", { class: `pill ${tone}` }, text);
}

/** @param {string[]} applications Each is a line on its versions, then one for each device. */
function deviceList(applications) {
  if (applications.length === 0) {
    return empty(
      "No applications",
      "An application says what edges count:",
      "sworn app apply --preset blog --data DIR",
    );
  }
  return applications.map((text) => {
    const [summary, ...devices] = text.split("\n");
    const rows = devices.map((line) => {
      const [, name = line, role = "", status = ""] =
        /(\S+) \((.*)\) (?:is )?(.*)/.exec(line) ?? [];
      const tone = status.startsWith("silent") ? "bad" : status === "up to date" ? "" : "warn";
      return [name, pill(capitalised(status.replace(/\d\S+Z$/, moment)), tone), role];
    });
    return el(
      "div",
      { class: "stack" },
      el("p", {}, summary),
      rows.length > 0 && table(["Device", "State", "Role"], rows),
    );
  });
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
function edgeCard(name, signal) {
  const sums = COUNTS.map((column) => `sum(${column}) AS ${column}`).join(", ");
  const sql =
    `SELECT device, date_trunc('second', max(ts)) AS last_report, ${sums} FROM ${identifier(name)} ` +
    "WHERE ts >= now() - INTERVAL '1 hour' GROUP BY device";
  const view = answerTable(
    empty("No reports in the last hour", "An edge reports only when it has had requests."),
  );
  const title = `Edges of ${name.replace(/_health$/, "")}, in the last hour`;
  return answerCard({ title, sql, gap: GAP_MS, drift: DRIFT_MS, isUnasked: true }, view, signal);
}
