// The cards of one site's audience, from whichever of its streams may be read.

import { bars } from "../bars.js";
import { answerCard } from "../card.js";
import { lineChart } from "../chart.js";
import { el } from "../dom.js";
import { capitalised, counted, grouped, identifier, moment } from "../format.js";
import { empty } from "../notice.js";

/**
 * @typedef {import("../api.js").Answer} Answer
 * @typedef {{ name: string, task: string, numbers: string[], labels: string[] }} Task
 * @typedef {{ id: string, name: string, steps: number, step: number, unit: string, gap: number }} Period
 * @typedef {{ sql: string, at: (now: number) => number }} Start In SQL, and in milliseconds.
 * @typedef {(stream: string, answer: Answer) => Node | null} Note A caution, if the answer needs one.
 */

/** @type {Period[]} */
export const PERIODS = [
  { id: "minute", name: "Last minute", steps: 60, step: 1, unit: "second", gap: 1500 },
  { id: "hour", name: "Last hour", steps: 60, step: 60, unit: "minute", gap: 3000 },
  { id: "day", name: "Last 24 hours", steps: 24, step: 3600, unit: "hour", gap: 5000 },
  { id: "month", name: "Last 30 days", steps: 30, step: 86400, unit: "day", gap: 15_000 },
];
const TILE_GAP_MS = 2000;
/** With no news, a figure of the last minute is asked again after the first, and others the second. */
const DRIFT_MS = [2000, 30_000];
const TOP = 7;
const TITLES = new Map([
  ["page", "Top pages"],
  ["campaign", "Campaigns"],
]);

/**
 * @param {import("../api.js").Stream[]} streams
 * @param {Period} period
 * @param {Note} note
 * @param {AbortSignal} signal
 */
export function siteCards(streams, period, note, signal) {
  const tasks = streams
    .map(taskOf)
    .sort((a, b) => Number(b.task === "pages") - Number(a.task === "pages"));
  const viewed = tasks.filter(({ numbers }) => numbers.includes("views"));
  const visitors = tasks.find(
    ({ task, numbers }) => task === "visitors" && numbers.includes("daily"),
  );
  // Another task may count only some views, and a server chooses which streams it lists.
  const views = viewed.find(({ task }) => task === "pages");
  /** @type {(title: string, scope: string, task: Task | undefined, column: string, since: Start, drift?: number) => Node | null} */
  const tile = (title, scope, task, column, since, drift = DRIFT_MS[1]) => {
    if (!task?.numbers.includes(column)) return null;
    const sql = `SELECT coalesce(sum(${column}), 0) AS ${column} FROM ${identifier(task.name)} WHERE ts >= ${since.sql}`;
    /** @param {Answer} answer */
    const figure = (answer) => [
      el("p", { class: "figure" }, grouped(answer.rows[0][0] ?? "")),
      el("p", { class: "muted" }, scope),
      note(task.name, answer),
      expiry(answer, since),
    ];
    const frame = { title, size: "tile", sql, gap: TILE_GAP_MS, drift, isUnasked: true };
    return answerCard(frame, figure, signal);
  };
  const today = startOf("day");
  const tiles = el(
    "div",
    { class: "tiles wide" },
    tile("Views now", "in the last minute", views, "views", stepsBack(PERIODS[0]), DRIFT_MS[0]),
    tile("Views today", "since midnight, UTC", views, "views", today),
    tile("Uniques today", "who consent", visitors, "daily", today),
    tile("Uniques this month", "who consent", visitors, "monthly", startOf("month")),
  );
  const chart = views && trend(views, period, note, signal);
  // A column that several tasks share is read from the one that is named after it, or else the first.
  const labels = new Set([...TITLES.keys(), ...viewed.flatMap(({ labels }) => labels)]);
  const rankings = [...labels].map((label) => {
    const holders = viewed.filter(({ labels }) => labels.includes(label));
    const task = holders.find(({ task }) => task === `${label}s`) ?? holders.at(0);
    return task && ranking(task, label, period, note, signal);
  });
  const links = tasks.map(({ name }) => el("a", { href: `#/streams/${name}` }, name));
  const lack = "There are no totals of views, as those come only from the task named pages.";
  return [
    tiles,
    chart ?? el("p", { class: "muted wide" }, lack),
    ...rankings,
    el("p", { class: "controls muted wide" }, "Its streams that you may read:", links),
  ];
}

/**
 * @param {import("../api.js").Stream} stream
 * @returns {Task}
 */
function taskOf({ name, application, columns }) {
  /** @param {string} wanted */
  const typed = (wanted) =>
    columns.filter(({ type, is_system }) => type === wanted && !is_system).map(({ name }) => name);
  const task = name.slice(`${application}_`.length);
  return { name, task, numbers: typed("integer"), labels: typed("text") };
}

/**
 * A period starts with a whole step, so that its chart and its lists count the same rows.
 *
 * @param {Period} period
 * @returns {Start}
 */
function stepsBack({ steps, step, unit }) {
  return {
    sql: `date_trunc('${unit}', now()) - INTERVAL '${steps * step} seconds'`,
    at: (now) => (Math.floor(now / 1000 / step) - steps) * step * 1000,
  };
}

/**
 * @param {"day" | "month"} unit
 * @returns {Start}
 */
function startOf(unit) {
  const kept = (unit === "day" ? "2000-01-01" : "2000-01").length;
  return {
    sql: `date_trunc('${unit}', now())`,
    at: (now) => Date.parse(new Date(now).toISOString().slice(0, kept)),
  };
}

/**
 * Says so if rows that a figure would count may have expired.
 *
 * @param {Answer} answer
 * @param {Start} since
 */
function expiry({ verdict }, since) {
  const floor = verdict?.expired_before;
  if (!floor || Date.parse(floor) < since.at(Date.parse(verdict.as_of))) return null;
  return el("p", { class: "caution" }, `Rows before ${moment(floor)} have expired.`);
}

/** @param {Period} period */
function paceOf({ gap, step }) {
  return { gap, drift: DRIFT_MS[step === 1 ? 0 : 1], isUnasked: true };
}

/**
 * @param {Task} task
 * @param {Period} period
 * @param {Note} note
 * @param {AbortSignal} signal
 */
function trend({ name }, period, note, signal) {
  const [{ step, steps, unit }, since, chart] = [period, stepsBack(period), lineChart(signal)];
  const sql =
    `SELECT window_start, sum(views) AS views FROM TUMBLE(${identifier(name)}, ts, INTERVAL '${step} seconds') ` +
    `WHERE ts >= ${since.sql} GROUP BY window_start`;
  /** @param {Answer} answer */
  const view = (answer) => {
    const { rows, verdict } = answer;
    const counts = new Map(
      rows.map(([start, views]) => [Date.parse(start ?? "") / 1000, Number(views)]),
    );
    const now = Date.parse(verdict?.as_of ?? "");
    const first = since.at(now) / 1000;
    const starts = Array.from({ length: steps + 1 }, (_, place) => first + place * step);
    // Reports take about a second to come, so the newest second would look like a slump.
    const due = starts.filter((start) => start <= now / 1000 - 2);
    const xs = [...new Set([...due, ...counts.keys()])].sort((a, b) => a - b);
    // The proof shows that a window with no row had no views, unless they have expired.
    const floor = Date.parse(verdict?.expired_before ?? "") / 1000;
    const ys = xs.map((start) => counts.get(start) ?? (start <= floor ? null : 0));
    const total = [...counts.values()].reduce((sum, views) => sum + views, 0);
    return [
      el(
        "p",
        { class: "muted" },
        `${counted(total, "view")} since ${moment(new Date(first * 1000).toISOString())}`,
      ),
      chart({ isTime: true, xs, series: [{ name: "Views", ys }], fromZero: true }),
      note(name, answer),
      expiry(answer, since),
    ];
  };
  return answerCard({ title: `Views per ${unit}`, sql, ...paceOf(period) }, view, signal);
}

/**
 * @param {Task} task
 * @param {string} label
 * @param {Period} period
 * @param {Note} note
 * @param {AbortSignal} signal
 */
function ranking({ name }, label, period, note, signal) {
  const since = stepsBack(period);
  const sql =
    `SELECT ${identifier(label)}, sum(views) AS views, sum(sum(views)) OVER () AS total FROM ${identifier(name)} ` +
    `WHERE ts >= ${since.sql} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${TOP}`;
  /** @param {Answer} answer */
  const view = (answer) => {
    const top = answer.rows.map(([label, figure]) => ({ label, figure }));
    const total = Number(answer.rows[0]?.[2] ?? 0);
    const rest = top.reduce((left, { figure }) => left - Number(figure), total);
    return [
      el("p", { class: "muted" }, `${counted(total, "view")} in ${name}`),
      note(name, answer),
      expiry(answer, since),
      top.length === 0 ? empty("No views in this period") : bars(top, "none"),
      rest > 0 &&
        el("p", { class: "rest" }, el("span", {}, "All the rest"), el("b", {}, grouped(rest))),
    ];
  };
  const title = TITLES.get(label) ?? capitalised(label.replaceAll("_", " "));
  return answerCard({ title, size: "third", sql, ...paceOf(period) }, view, signal);
}
