// How the mirrors answer, and what the edges report.

import { call, query } from "../api.js";
import { answerCard, awaited, card, reportCard } from "../card.js";
import { el, heading } from "../dom.js";
import { capitalised, counted, identifier } from "../format.js";
import { empty } from "../notice.js";
import { answerTable, table } from "../table.js";

/**
 * @typedef {object} Probe
 * @property {string} url
 * @property {{ streams: number, age_ms: number, took_ms: number, warning: string }} [heads]
 * @property {{ kind: string, message: string }} [problem]
 */

const EVERY_MS = 3000;
const COUNTS = ["requests", "forged", "expired", "out_of_range", "withheld", "lost", "crashes"];
const STATES = new Map([
  ["rejected", "Rejected"],
  ["stale", "Stale"],
  ["refused", "Refusing"],
]);

/** @type {import("../shell.js").Page} */
export function healthPage({ signal }) {
  const probes = {
    title: "Mirrors",
    every: EVERY_MS,
    source: "A probe of signed heads. A mirror that passes can still lie in any answer.",
  };
  const devices = { title: "Devices", every: EVERY_MS, source: "The controller's word" };
  /** @param {import("../api.js").Answer} listed */
  const edges = ({ rows }) => {
    const names = rows.flatMap(([name]) => (name?.endsWith("_health") ? [name] : []));
    if (names.length > 0) return names.map((name) => edgeCard(name, signal));
    return card(
      "Edges",
      "wide",
      empty(
        "No edge's counts that you may read",
        "They are in each application's stream NAME_health.",
      ),
    );
  };
  return [
    heading("Health", "Whether mirrors keep up, and edges count."),
    el(
      "div",
      { class: "grid" },
      reportCard(probes, () => call("mirrors", {}, signal), mirrorList, signal),
    ),
    awaited(() => query("SHOW STREAMS", signal), edges, signal),
    el(
      "div",
      { class: "grid" },
      reportCard(devices, () => call("devices", {}, signal), deviceList, signal),
    ),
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
  const rows = probes.map(({ url, heads, problem }) => {
    if (!heads) {
      const state = el(
        "span",
        { class: "pill bad" },
        STATES.get(problem?.kind ?? "") ?? "No answer",
      );
      return [url, state, "", "", problem?.message.replace(`${url}: `, "")];
    }
    const { streams, age_ms, took_ms, warning } = heads;
    const state = el(
      "span",
      { class: warning ? "pill warn" : "pill" },
      warning ? "Answering, with a warning" : "Answering",
    );
    return [
      url,
      state,
      `${(age_ms / 1000).toFixed(1)} s`,
      `${took_ms} ms`,
      warning || counted(streams, "stream"),
    ];
  });
  return table(["Server", "State", "Oldest heartbeat", "Took", "Detail"], rows);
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
      return [
        name,
        role,
        el("span", { class: status === "up to date" ? "pill" : "pill warn" }, capitalised(status)),
      ];
    });
    return el(
      "div",
      { class: "stack" },
      el("p", {}, summary),
      rows.length > 0 && table(["Device", "Role", "Config"], rows),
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
  return answerCard({ title, every: EVERY_MS }, sql, view, signal);
}
