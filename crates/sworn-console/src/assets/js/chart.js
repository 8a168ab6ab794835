// Line charts, drawn by uPlot.

import { el } from "./dom.js";
import { grouped, shortened } from "./format.js";

/**
 * @typedef {object} Lines
 * @property {boolean} isTime Whether `xs` are seconds since the epoch.
 * @property {number[]} xs In order.
 * @property {{ name: string, ys: (number | null | undefined)[] }[]} series
 * @property {string} [label] Of `xs`. For times it is the zone, whose clocks they are given by.
 * @property {boolean} [isScatter] Whether it has points alone.
 * @property {boolean} [fromZero]
 */

/** Each stands out on both backgrounds, and none is the verdict's green. */
export const COLOURS = [
  "#6366f1",
  "#e8871e",
  "#0ea5e9",
  "#d6409f",
  "#8e6c4f",
  "#a855f7",
  "#7c8698",
  "#c9a400",
];
const EXACT_DIGITS = 15;
/** A line with more points than this shows only those that stand alone. */
const MOST_POINTS = 40;
const HEIGHT = 220;
const FONT = "12px Inter, system-ui, sans-serif";
/** uPlot's table of tick formats: from a step of so many seconds, a format and then a day's first. */
const TICKS = [
  [28 * 86400, "{YYYY}-{MM}", null, null, null, null, null, null, 1],
  [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", null, null, null, null, null, null, 1],
  [0.001, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
];

/**
 * A view that keeps one chart, and gives it new points.
 *
 * @param {AbortSignal} signal
 */
export function lineChart(signal) {
  const node = el("div", { class: "chart" });
  /** @type {uPlot | undefined} */
  let plot;
  let shape = "";
  const resized = new ResizeObserver(() => {
    if (node.clientWidth > 0) plot?.setSize({ width: node.clientWidth, height: HEIGHT });
  });
  resized.observe(node);
  addEventListener("themechange", () => plot?.redraw(false, true), { signal });
  signal.addEventListener("abort", () => {
    resized.disconnect();
    plot?.destroy();
  });
  /** @param {Lines} lines */
  return (lines) => {
    /** @type {uPlot.AlignedData} */
    const data = [lines.xs, ...lines.series.map(({ ys }) => ys)];
    const names = lines.series.map(({ name }) => name);
    const wanted = JSON.stringify({ ...lines, xs: null, series: names });
    if (plot && shape === wanted) plot.setData(data);
    else {
      plot?.destroy();
      [plot, shape] = [new uPlot(options(lines, node), data, node), wanted];
    }
    return node;
  };
}

/** @param {number} tick */
function tickLabel(tick) {
  const isExtreme = tick !== 0 && (Math.abs(tick) < 1e-6 || Math.abs(tick) >= 1e15);
  const notation = isExtreme ? "scientific" : "standard";
  return tick.toLocaleString("en", { notation, maximumSignificantDigits: EXACT_DIGITS });
}

/**
 * A point's value for the legend. One with more digits than a double keeps is marked.
 *
 * @param {uPlot} _
 * @param {number | null | undefined} value
 */
function readOut(_, value) {
  if (value === null || value === undefined) return "--";
  const isExact = Math.abs(value) < 1e15 && Number(value.toPrecision(EXACT_DIGITS)) === value;
  return `${isExact ? "" : "≈ "}${grouped(value)}`;
}

/**
 * The places of the points that no line reaches, or null for all of a short series.
 *
 * @param {uPlot} plot
 * @param {number} series
 */
function marked(plot, series) {
  const known = [...plot.data[series]].flatMap((y, place) =>
    y === undefined ? [] : [{ y, place }],
  );
  if (known.length <= MOST_POINTS) return null;
  /** @param {number} nth */
  const isGap = (nth) => (known[nth]?.y ?? null) === null;
  return known.flatMap(({ place }, nth) =>
    !isGap(nth) && isGap(nth - 1) && isGap(nth + 1) ? [place] : [],
  );
}

/**
 * The span of the points, with room around a lone one.
 *
 * @param {uPlot} plot
 * @returns {uPlot.Range.MinMax}
 */
function span({ data: [xs], scales }) {
  const [least, most] = [xs[0], xs[xs.length - 1]];
  const margin = least === most ? (scales.x.time ? 60 : 1) : 0;
  return [least - margin, most + margin];
}

/**
 * @param {Lines} lines
 * @param {HTMLElement} node Its colour and its border's are those of the axes and the grid.
 * @returns {uPlot.Options}
 */
function options({ isTime, label, series, isScatter, fromZero }, node) {
  const axis = { font: FONT, stroke: () => getComputedStyle(node).color, ticks: { show: false } };
  const grid = { stroke: () => getComputedStyle(node).borderTopColor, width: 1 };
  /** @type {uPlot.Axis.Size} */
  const widest = (_, labels) => 18 + 7 * Math.max(2, ...(labels ?? []).map((own) => own.length));
  /** @type {uPlot.Scale} */
  const y = fromZero ? { range: (_, __, most) => [0, Math.max(most * 1.1, 4)] } : {};
  return {
    width: node.clientWidth || 300,
    height: HEIGHT,
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { x: { time: isTime, range: span }, y },
    axes: [
      {
        ...axis,
        grid: { show: false },
        space: 90,
        size: 40,
        values: isTime ? TICKS : (_, ticks) => ticks.map(String),
      },
      { ...axis, grid, size: widest, values: (_, ticks) => ticks.map(tickLabel) },
    ],
    series: [
      isTime
        ? { label: label ?? "UTC", value: "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" }
        : { label, value: (_, x) => x ?? "--" },
      ...series.map(({ name }, place) => ({
        label: shortened(name, 60),
        stroke: COLOURS[place],
        fill: series.length === 1 ? `${COLOURS[place]}22` : undefined,
        width: 2,
        value: readOut,
        points: {
          show: true,
          size: 6,
          fill: COLOURS[place],
          ...(!isScatter && { filter: marked }),
        },
        ...(isScatter && { paths: () => null }),
      })),
    ],
  };
}
