// The picture of a proof: its way down the spine, and the blocks and covers that it touched.

import { el, svg } from "./dom.js";
import { capitalised, counted, grouped } from "./format.js";

/**
 * @typedef {{ skipped: number, summarised: number, opened: number }} Tally
 * @typedef {Tally & { level: number, index: number, start: number, end: number, trees: number }} Span
 *
 * @typedef {object} Footprint Starts and ends are numbers of blocks.
 * @property {string} stream
 * @property {string} log Its partition's name.
 * @property {number} block_rows
 * @property {number} start
 * @property {number} end
 * @property {number} height
 * @property {{ name: string, spans: Span[] }[]} lanes
 */

/** @type {[keyof Tally, string][]} */
export const FATES = [
  ["skipped", "shown not to matter"],
  ["summarised", "counted from sealed totals"],
  ["opened", "sent one by one"],
];
/** However few rows had a fate, it gets this share of its span's height. */
const LEAST_SHARE = 0.15;

/** @param {Footprint} print */
export function footprint(print) {
  const { log, block_rows, start, end, lanes } = print;
  const spans = lanes.flatMap((lane) => lane.spans);
  if (spans.length === 0) return null;
  /** @param {number} block */
  const x = (block) => (100 * (Math.min(Math.max(block, start), end) - start)) / (end - start);
  return el(
    "figure",
    { class: "footprint" },
    el("figcaption", {}, `What the proof touched in ${log}`),
    print.height > 0 && [el("span", {}, "The way down"), spine(print.height, spans, x)],
    lanes.flatMap(({ name, spans }) => [
      el("span", {}, capitalised(name), el("small", {}, ` ×${grouped(sum(spans, "trees"))}`)),
      svg(
        "svg",
        { class: "lane", "aria-hidden": "true" },
        spans.map((span) => box(span, x)),
      ),
    ]),
    el(
      "div",
      { class: "scale" },
      el("span", {}, "oldest"),
      el("span", {}, `${counted(end - start, "block")} of ${counted(block_rows, "row")}`),
      el("span", {}, "newest"),
    ),
    el(
      "ul",
      { class: "legend" },
      FATES.map(([fate, label]) =>
        el("li", { class: fate }, el("b", {}, grouped(sum(spans, fate))), ` ${label}`),
      ),
    ),
  );
}

/**
 * How many rows met one fate.
 *
 * @param {Footprint[]} prints
 * @param {keyof Tally} fate
 */
export function tally(prints, fate) {
  return sum(
    prints.flatMap(({ lanes }) => lanes.flatMap(({ spans }) => spans)),
    fate,
  );
}

/**
 * @param {Span[]} spans
 * @param {keyof Span} key
 */
function sum(spans, key) {
  return spans.reduce((total, span) => total + span[key], 0);
}

/**
 * An edge for each step from the root to a node that the proof touched.
 *
 * @param {number} height
 * @param {Span[]} spans
 * @param {(block: number) => number} x
 */
function spine(height, spans, x) {
  /** @type {(level: number, index: number) => [string, string]} */
  const place = (level, index) => [
    `${(x(index * 2 ** level) + x((index + 1) * 2 ** level)) / 2}%`,
    `${5 + (90 * (height - level)) / height}%`,
  ];
  const edges = new Map();
  const ends = spans.flatMap((span) => {
    for (let { level, index } = span; level < height; level++, index = Math.floor(index / 2)) {
      const [[x1, y1], [x2, y2]] = [place(level, index), place(level + 1, Math.floor(index / 2))];
      edges.set(`${level}/${index}`, svg("line", { x1, y1, x2, y2 }));
    }
    const [cx, cy] = place(span.level, span.index);
    const [fate] = FATES.reduce((most, next) => (span[next[0]] > span[most[0]] ? next : most));
    return [
      svg("line", { class: "plumb", x1: cx, y1: cy, x2: cx, y2: "100%" }),
      svg("circle", { class: fate, cx, cy, r: spans.length > 64 ? 1.5 : 3.5 }),
    ];
  });
  return svg(
    "svg",
    { class: "spine", height: Math.min(24 + 16 * height, 140), "aria-hidden": "true" },
    [...edges.values()],
    ends,
  );
}

/**
 * @param {Span} span
 * @param {(block: number) => number} x
 */
function box(span, x) {
  const rows = span.skipped + span.summarised + span.opened;
  const shares = FATES.map(([fate]) => span[fate] && Math.max(span[fate] / rows, LEAST_SHARE));
  const whole = shares.reduce((total, share) => total + share);
  const [left, width] = [`${x(span.start)}%`, `${Math.max(x(span.end) - x(span.start), 0.3)}%`];
  let top = 0;
  const parts = FATES.map(([fate], place) => {
    const [y, height] = [top, (100 * shares[place]) / whole];
    top += height;
    return (
      height > 0 && svg("rect", { class: fate, x: left, width, y: `${y}%`, height: `${height}%` })
    );
  });
  const fates = FATES.map(([fate, label]) => `${grouped(span[fate])} ${label}`).join(", ");
  return svg("g", {}, svg("title", {}, `Blocks ${span.start} to ${span.end - 1}: ${fates}`), parts);
}
