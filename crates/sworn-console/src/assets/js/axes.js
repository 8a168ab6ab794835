// Which of an answer's columns a picture has along it, up it and as its series.

import { COLOURS } from "./chart.js";

/**
 * @typedef {import("./api.js").Column & { place: number, label: string }} Placed No two have one label.
 * @typedef {{ x?: string, y?: string, by?: string }} Choice The value of each of the menus.
 * @typedef {{ name: keyof Choice, label: string, options: string[][], chosen: string }} Menu
 */

/** These say where a row is, and measure nothing. */
const POSITIONS = ["window_start", "window_end", "_seq"];
const [ALL, NONE] = ["all", "none"];

/**
 * The user's choice where it fits these columns, and elsewhere the likeliest. It has no `x` if the
 * answer is best shown as figures, and is null if there is nothing to draw.
 *
 * @param {import("./api.js").Answer} answer
 * @param {import("./hints.js").Hints} hints
 * @param {Choice} choice
 */
export function axesOf({ columns: bare, rows, total }, hints, choice) {
  /** @type {Placed[]} */
  const columns = bare.map((column, place) => {
    const isShared = bare.filter(({ name }) => name === column.name).length > 1;
    return { ...column, place, label: column.name + (isShared ? ` (column ${place + 1})` : "") };
  });
  /** @param {Placed} column */
  const isKey = ({ kind, name, place }) =>
    (kind !== "number" && !hints.aggregates.includes(place)) ||
    POSITIONS.includes(name) ||
    hints.keys.includes(place);
  const keys = columns.filter(isKey);
  const measures = columns.filter((column) => column.kind === "number" && !isKey(column));
  if (measures.length === 0 || rows.length === 0) return null;
  if (total === 1 && keys.length === 0) return { ys: measures, by: [], menus: [] };
  if (columns.length === 1) return null;

  /** @param {string | undefined} value */
  const named = (value) => columns.find(({ place }) => String(place) === value);
  const along = keys.find(({ kind }) => kind === "time");
  const position = keys.find(({ name }) => POSITIONS.includes(name));
  const x = named(choice.x) ?? along ?? position ?? keys.at(0) ?? measures[0];
  const numbers = columns.filter((own) => own.kind === "number" && own !== x);
  const plottable = [...numbers.filter((own) => !isKey(own)), ...numbers.filter(isKey)];
  if (plottable.length === 0)
    return { ys: [], by: [], menus: [menuOf("x", "X", columns, [], x)], x };
  const together = plottable.filter((own) => !isKey(own));
  const y = plottable.find((own) => own === named(choice.y)) ?? plottable[0];
  const ys = choice.y === ALL && together.length > 1 ? together : [y];

  const others = columns.filter((own) => own !== x && !ys.includes(own));
  const rest = others.filter(
    (own) => isKey(own) && own.kind !== "time" && !POSITIONS.includes(own.name),
  );
  const distinct = new Set(rows.map((row) => JSON.stringify(rest.map(({ place }) => row[place]))));
  // Plain rows can have a different text each, which makes no series.
  const usual = hints.isGrouped || distinct.size <= COLOURS.length ? rest : [];
  const one = others.find((own) => own === named(choice.by));
  const by = one ? [one] : choice.by === NONE ? [] : choice.by === ALL ? rest : usual;

  const allKeys = rest.length > 1 ? [[ALL, rest.map(({ label }) => label).join(" and ")]] : [];
  const allNumbers = together.length > 1 ? [[ALL, "All numbers"]] : [];
  const menus = [
    menuOf("x", "X", columns, [], x),
    menuOf("y", "Y", plottable, allNumbers, ys.length > 1 ? ALL : y),
    menuOf(
      "by",
      "Series",
      others,
      [...allKeys, [NONE, "None"]],
      by.length > 1 ? ALL : (by[0] ?? NONE),
    ),
  ];
  return { x, ys, by, menus: menus.filter(({ options }) => options.length > 1) };
}

/**
 * @param {keyof Choice} name
 * @param {string} label
 * @param {Placed[]} columns
 * @param {string[][]} more
 * @param {Placed | string} chosen
 * @returns {Menu}
 */
function menuOf(name, label, columns, more, chosen) {
  const options = [...columns.map(({ place, label }) => [String(place), label]), ...more];
  return {
    name,
    label,
    options,
    chosen: typeof chosen === "string" ? chosen : String(chosen.place),
  };
}
