// The picture of any answer: lines along a time or a number, bars by label, or one row's figures.

import { axesOf } from "./axes.js";
import { bars } from "./bars.js";
import { COLOURS, lineChart } from "./chart.js";
import { el, fill, menu } from "./dom.js";
import { counted, grouped } from "./format.js";
import { hintsOf } from "./hints.js";
import { aligned } from "./series.js";

/**
 * @typedef {import("./api.js").Answer} Answer
 * @typedef {import("./api.js").Row} Row
 * @typedef {import("./axes.js").Placed} Placed
 * @typedef {{ name: string, y: Placed, rows: Row[] }} Part The rows of one series.
 */

const MOST_BARS = 24;

/**
 * A view of the answers to one query. It gives nothing if there is no number to draw.
 *
 * @param {import("./axes.js").Choice} choice
 * @param {(choice: import("./axes.js").Choice) => void} onChoose
 * @param {AbortSignal} signal
 */
export function picture(choice, onChoose, signal) {
  const [chart, chooser] = [lineChart(signal), el("div", { class: "controls" })];
  const canvas = el("div", { class: "stack" });
  let offered = "";
  /** @type {Answer} */
  let last;

  /** @param {import("./axes.js").Menu} own */
  const control = ({ name, label, options, chosen }) =>
    menu(label, options, chosen, (value) => {
      onChoose((choice = { ...choice, [name]: value }));
      view(last);
      [...chooser.querySelectorAll("select")].find((own) => own.name === label)?.focus();
    });
  /** @param {Answer} answer */
  const view = (answer) => {
    last = answer;
    const hints = hintsOf(answer.verdict?.question ?? "", answer.columns);
    const axes = axesOf(answer, hints, choice);
    if (!axes) return null;
    const { x, ys, by, menus } = axes;
    if (!x) return figures(ys, answer.rows[0]);
    if (offered !== JSON.stringify(menus)) fill(chooser, menus.map(control));
    offered = JSON.stringify(menus);

    // A number that rows are grouped by may be only a name, such as a shop's.
    const isLabel =
      x.kind === "number" &&
      hints.keys.includes(x.place) &&
      !x.name.startsWith("window_") &&
      answer.rows.length * ys.length <= MOST_BARS;
    const drawing =
      ys.length === 0
        ? [caveat("No other column is a number.")]
        : x.kind === "text" || isLabel
          ? barsOf(answer, x, ys, by)
          : linesOf(answer, x, partsOf(answer.rows, ys, by), hints, chart);
    return [menus.length > 0 && chooser, fill(canvas, drawing)];
  };
  return view;
}

/** @param {string | false} text */
function caveat(text) {
  return text && el("p", { class: "muted" }, text);
}

/**
 * @param {Placed[]} measures
 * @param {Row} row
 */
function figures(measures, row) {
  const figure = (/** @type {Placed} */ { label, place }) =>
    el(
      "div",
      {},
      el("p", { class: "muted" }, label),
      el("p", { class: "figure" }, grouped(row[place] ?? "null")),
    );
  return el("div", { class: "figures" }, measures.map(figure));
}

/**
 * A series for each measure and each value of the keys, in order of name.
 *
 * @param {Row[]} rows
 * @param {Placed[]} ys
 * @param {Placed[]} by
 * @returns {Part[]}
 */
function partsOf(rows, ys, by) {
  const groups = Map.groupBy(rows, (row) => JSON.stringify(by.map(({ place }) => row[place])));
  const parts = [...groups.values()].flatMap((rows) =>
    ys.map((y) => {
      const keys = by.map(
        ({ place, kind, name }) =>
          `${kind === "number" ? `${name} ` : ""}${rows[0][place] ?? "null"}`,
      );
      const name = [...keys, ...(ys.length > 1 || by.length === 0 ? [y.label] : [])].join(" · ");
      return { name, y, rows };
    }),
  );
  return parts.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

/**
 * @param {Answer} answer
 * @param {Placed} x
 * @param {Placed[]} ys
 * @param {Placed[]} by
 */
function barsOf({ rows, total }, x, ys, by) {
  const shown = rows.slice(0, Math.ceil(MOST_BARS / ys.length));
  const parts = partsOf(shown, ys, by);
  const items = [...Map.groupBy(shown, (row) => row[x.place])].flatMap(([label, own]) =>
    parts.flatMap(({ name, y, rows }, place) =>
      own
        .filter((row) => rows.includes(row))
        .map((row) =>
          parts.length === 1 && by.length === 0
            ? { label, figure: row[y.place] }
            : { label: `${label} · ${name}`, figure: row[y.place], colour: COLOURS[place] },
        ),
    ),
  );
  return [bars(items), caveat(shown.length < total && firstOnly(shown))];
}

/** @param {Row[]} rows */
function firstOnly(rows) {
  return `Only the first ${grouped(rows.length)} rows are drawn.`;
}

/**
 * @param {Answer} answer
 * @param {Placed} x
 * @param {Part[]} parts
 * @param {import("./hints.js").Hints} hints
 * @param {ReturnType<typeof lineChart>} chart
 */
function linesOf({ rows, total, verdict }, x, parts, hints, chart) {
  const isTime = x.kind === "time";
  /** @param {string | null} text */
  const number = (text) => (text !== null && Number.isFinite(Number(text)) ? Number(text) : null);
  /** @param {Row} row */
  const at = (row) =>
    isTime ? Date.parse(row[x.place] ?? "") / 1000 : (number(row[x.place]) ?? NaN);
  // A window with no row here may have had some that were left out, sampled away or have expired.
  const isWhole = rows.length === total && !verdict?.is_estimate && !verdict?.is_incomplete;
  const all = parts.map(({ name, y, rows }) => {
    /** @type {[number, number | null][]} */
    const points = rows.map((row) => [at(row), number(row[y.place])]);
    /** @type {0 | null} */
    const absent = isWhole && hints.counts.includes(y.place) ? 0 : null;
    const size = points.reduce((sum, [, value]) => sum + Math.abs(value ?? 0), 0);
    return { name, absent, size, points: points.filter(([own]) => Number.isFinite(own)) };
  });
  const largest = all.toSorted((a, b) => b.size - a.size).slice(0, COLOURS.length);
  const hasWindows = hints.keys.includes(x.place) || x.name.startsWith("window_");
  const windows = hasWindows ? { step: isTime ? hints.step(x.place) : undefined } : null;
  const lines = aligned(
    all.filter((series) => largest.includes(series)),
    windows,
  );
  const unplaced = rows.filter((row) => !Number.isFinite(at(row))).length;
  const fromZero = all.every(({ absent }) => absent === 0);
  return [
    lines.xs.length > 0 && chart({ ...lines, isTime, label: x.label, fromZero }),
    caveat(rows.length < total && firstOnly(rows)),
    caveat(
      all.length > largest.length &&
        `Only the ${largest.length} largest of ${grouped(all.length)} series are drawn.`,
    ),
    caveat(unplaced > 0 && `Not drawn: ${counted(unplaced, "row")} with no ${x.label}.`),
  ];
}
