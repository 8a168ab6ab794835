// A site's totals: right now, for the period beside the one before, and over time.

import { answerCard, card } from "../card.js";
import { lineChart } from "../chart.js";
import { csvButton } from "../csv.js";
import { el } from "../dom.js";
import { counted, grouped, sqlName } from "../format.js";
import { empty } from "../notice.js";
import { BOUNCE_RATE, TIME_ON_PAGE, UNMEASURED } from "./board.js";
import { caution, duration, expiry, records, source } from "./board.js";
import { Period, SPANS } from "./period.js";
import { MEASURES, UNVISITED } from "./tables.js";

/**
 * @typedef {import("./board.js").Board} Board
 * @typedef {import("../api.js").Answer} Answer
 */

const TILE_GAP_MS = 2000;
/** @type {[column: string, title: string, show: (figure: string) => string, meaning: string][]} */
const FIGURES = [
  ["visits", "Visits", grouped, "Views that do not come from the site itself, without reloads."],
  ["views", "Views", grouped, "Pages that were shown to people."],
  ["views_per_visit", "Views per visit", String, "Views, divided by visits."],
  [
    "bounce_rate",
    "Bounce rate",
    (it) => `${it}%`,
    "Visits with no second page. It needs the script.",
  ],
  [
    "seconds_on_page",
    "Time on page",
    duration,
    "The mean time that a page was in sight. It needs the script.",
  ],
];

/**
 * The figures that no period or filter changes.
 *
 * @param {Board} board
 */
export function tiles({ tables, period: { zone }, note, signal }) {
  /** @type {(title: string, scope: string, task: string, column: string, id: string) => Node | null} */
  const tile = (title, scope, task, column, id) => {
    const table = tables.all.find((it) => it.task === task && it.numbers.includes(column));
    const span = SPANS.find((it) => it.id === id);
    if (!table || !span) return null;
    const period = new Period(span, zone);
    const sql = `SELECT ${task === "pages" ? "coalesce(sum(views), 0)" : `sum(${column})`} AS ${column} FROM ${sqlName(table.stream)} WHERE ${period.sql()}`;
    /** @param {Answer} answer */
    const figure = (answer) => {
      return [
        answer.rows[0][0] === null
          ? el("p", { class: "figure unmeasured" }, UNMEASURED)
          : el("p", { class: "figure" }, grouped(answer.rows[0][0])),
        el("p", { class: "muted" }, scope),
        note(table.stream, answer),
        expiry(answer, period),
      ];
    };
    return answerCard(
      { title, size: "tile", sql, ...period.pace, gap: TILE_GAP_MS },
      figure,
      signal,
    );
  };
  return el(
    "div",
    { class: "tiles wide" },
    tile("Views now", "in the last minute", "pages", "views", "minute"),
    tile("Views today", `since midnight, ${zone}`, "pages", "views", "today"),
    tile("Uniques today", "of those who consent", "visitors", "daily", "today"),
    tile("Uniques this month", "of those who consent", "visitors", "monthly", "this-month"),
  );
}

/** @param {Board} board */
export function totals(board) {
  const { period, filters, signal } = board;
  const from = source(board, { measure: "views" });
  if (typeof from === "string") {
    const lack = "There are no totals of views, as those come only from the task named pages.";
    const isFiltered = Object.keys(filters).length > 0;
    return isFiltered
      ? card("Totals", "wide", el("p", { class: "muted" }, from))
      : el("p", { class: "muted wide" }, lack);
  }
  const both = [
    from.sums([...MEASURES, UNVISITED], () => "'this period'"),
    from.sums([...MEASURES, UNVISITED], () => "'the period before'", true),
  ];
  const sql =
    "SELECT label AS period, sum(visits) AS visits, sum(views) AS views, " +
    `CASE WHEN sum(${UNVISITED}) = 0 THEN round(1.0 * sum(views) / nullif(sum(visits), 0), 1) END AS views_per_visit, ` +
    `${BOUNCE_RATE} AS bounce_rate, ${TIME_ON_PAGE} AS seconds_on_page, sum(imported) AS imported_views ` +
    `FROM (${both.join(" UNION ALL ")}) parts GROUP BY 1 ORDER BY 1 DESC`;
  // Only a visit's first view has a source, so a filter leaves no views for each visit to speak of.
  const figures = FIGURES.filter(
    ([column]) => column !== "views_per_visit" || (from.table.task === "pages" && !filters.page),
  );
  /** @param {Answer} answer */
  const view = (answer) => {
    const [found, before = {}] = ["this period", "the period before"].map((name) =>
      records(answer).find((row) => row.period === name && row.views !== null),
    );
    if (!found && from.table.task === "mixes") {
      return empty("Too few to show", "A combination is shown once five views in a day share it.");
    }
    // The proof shows that there were none.
    /** @type {Record<string, string | null>} */
    const now = found ?? { views: "0", visits: from.table.numbers.includes("visits") ? "0" : null };
    const isPartial = Number(now.visits) > 0 && now.views_per_visit === null;
    const items = figures.map(([column, title, show, meaning]) => {
      const [own, earlier] = [now[column] ?? null, before[column] ?? null];
      return el(
        "div",
        { title: meaning },
        el("dt", { class: "muted" }, title),
        el(
          "dd",
          { class: own === null ? "figure unmeasured" : "figure" },
          own === null ? UNMEASURED : show(own),
        ),
        own !== null &&
          earlier !== null &&
          el("dd", { class: "muted" }, `${change(own, earlier)}${show(earlier)} before`),
      );
    });
    return [
      el("dl", { class: "figures" }, items),
      isPartial && caution("Visits were not measured for some of these views."),
      ...from.cautions(answer, Number(now.imported_views)),
    ];
  };
  return answerCard({ title: "Totals", sql, ...period.pace }, view, signal);
}

/**
 * @param {string} own
 * @param {string} earlier
 */
function change(own, earlier) {
  const percent = Math.round((100 * Number(own)) / Number(earlier) - 100);
  return Number.isFinite(percent)
    ? `${percent < 0 ? "−" : "+"}${grouped(Math.abs(percent))}%, from `
    : "";
}

/** @param {Board} board */
export function trend(board) {
  const { site, period, signal } = board;
  const from = source(board, { measure: "views" });
  if (typeof from === "string") return null;
  const step = from.table.isDaily && period.span.step === "hour" ? "day" : period.span.step;
  const extra = from.imported ? ", sum(imported) AS imported_views" : "";
  const visits = from.table.numbers.includes("visits") ? ", sum(visits) AS visits" : "";
  const sql =
    `SELECT label AS ${step}, sum(views) AS views${visits}${extra} ` +
    `FROM (${from.sums(["views", "visits"], (_, isOfDays) => period.sqlOfStep(step, isOfDays))}) parts GROUP BY 1 ORDER BY 1`;
  const [chart, download] = [lineChart(signal), csvButton(`${site}-views.csv`, sql)];
  /** @param {Answer} answer */
  const view = (answer) => {
    const { verdict } = answer;
    const rows = new Map(
      records(answer).map((row) => [Date.parse(`${row[step]?.slice(0, 19)}Z`), row]),
    );
    // Reports take about a second to come, so the newest second would look like a slump.
    const due = period
      .steps(step, Date.parse(verdict?.as_of ?? ""))
      .slice(0, step === "second" ? -2 : undefined);
    const xs = [...new Set([...due, ...rows.keys()])].sort((a, b) => a - b);
    // The proof shows that a step with no row had no views, unless they have expired.
    const floor = verdict?.expired_before
      ? period.wall(Date.parse(verdict.expired_before))
      : -Infinity;
    // The days before the first with a row may be from before counting began.
    const first = step === "day" || step === "month" ? Math.min(...rows.keys()) : -Infinity;
    /** @type {(name: string, column: string) => { name: string, ys: (number | null)[] }} */
    const line = (name, column) => ({
      name,
      ys: xs.map((x) => {
        const figure = rows.has(x) ? rows.get(x)?.[column] : x <= floor || x < first ? null : "0";
        return figure ? Number(figure) : null;
      }),
    });
    const [viewed, earlier] = [line("Views", "views"), line("Imported views", "imported_views")];
    const [views, imported] = [viewed, earlier].map(
      ({ ys }) => ys.reduce((sum, y) => (sum ?? 0) + (y ?? 0), 0) ?? 0,
    );
    // Where all views are imported, their line would hide the other if it came last.
    const series = [
      ...(imported > 0 ? [earlier] : []),
      viewed,
      ...(visits ? [line("Visits", "visits")] : []),
    ];
    return [
      el(
        "p",
        { class: "muted controls" },
        `${counted(views, "view")}, by the clocks of ${period.zone}`,
        download,
      ),
      chart({
        isTime: true,
        label: period.zone,
        xs: xs.map((x) => x / 1000),
        series,
        fromZero: true,
      }),
      ...from.cautions(answer, imported),
    ];
  };
  return answerCard({ title: `Views per ${step}`, sql, ...period.pace }, view, signal);
}
