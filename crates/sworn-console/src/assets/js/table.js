// Tables. A value is shown as the verifier printed it.

import { openDialog } from "./dialog.js";
import { el, fill } from "./dom.js";
import { counted, grouped, shortened } from "./format.js";
import { empty } from "./notice.js";

/**
 * @typedef {import("./api.js").Answer} Answer
 * @typedef {import("./dom.js").Child} Child
 */

/** Rows are laid out this many at a time. */
const PAGE = 200;
const MOST_CHARACTERS = 80;

/**
 * @param {(string | import("./api.js").Column)[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  return scroller(grid(columns, rows));
}

/**
 * A view of answers that keeps its place, and any selection, while the rows stay the same.
 *
 * @param {Child} [ifNone]
 * @param {Child} [action] Goes beside the number of rows.
 */
export function answerTable(ifNone = empty("No rows", "The proof shows that none match."), action) {
  const [node, tally] = [scroller(), el("div", { class: "tally" })];
  let [limit, drawn] = [PAGE, ""];
  /** @type {Answer} */
  let last;
  /** @param {Answer} answer */
  const view = (answer) => {
    last = answer;
    const { columns, rows, total } = answer;
    const shown = rows.slice(0, limit);
    const wanted = JSON.stringify([columns, shown, rows.length, total]);
    if (wanted !== drawn) {
      drawn = wanted;
      const more = () => {
        limit *= 5;
        view(last);
        node.focus();
      };
      const part = shown.length < total ? `The first ${grouped(shown.length)} of ` : "";
      fill(node, grid(columns, shown));
      fill(
        tally,
        part + counted(total, "row"),
        shown.length < rows.length &&
          el("button", { type: "button", class: "chip", click: more }, "Show more"),
        action,
      );
    }
    return total === 0 ? ifNone : [node, tally];
  };
  return view;
}

/** @param {...Child} contents */
function scroller(...contents) {
  return el(
    "div",
    { class: "scroller", tabindex: 0, role: "group", "aria-label": "Table" },
    contents,
  );
}

/**
 * @param {(string | import("./api.js").Column)[]} columns
 * @param {Child[][]} rows
 */
function grid(columns, rows) {
  const heads = columns.map((column) =>
    typeof column === "string" ? { name: column, type: undefined, kind: "text" } : column,
  );
  /** @type {(value: Child, place: number) => HTMLElement} */
  const cell = (value, place) =>
    el(
      "td",
      { class: heads[place].kind },
      cut(value, heads[place].name) ?? el("i", { class: "null" }, "null"),
    );
  const head = heads.map(({ name, type, kind }) =>
    el(
      "th",
      { scope: "col", class: kind, title: type && `${name}: ${type}` },
      shortened(name, MOST_CHARACTERS),
    ),
  );
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, head)),
    el(
      "tbody",
      {},
      rows.map((row) => el("tr", {}, row.map(cell))),
    ),
  );
}

/**
 * A long text becomes its start, which opens the whole.
 *
 * @param {Child} value
 * @param {string} column
 */
function cut(value, column) {
  if (typeof value !== "string") return value;
  const start = shortened(value, MOST_CHARACTERS);
  if (start === value) return value;
  const click = () => openDialog(column, el("pre", { class: "code" }, value));
  const title = "Show all of it";
  return el(
    "button",
    { type: "button", class: "cut", "aria-haspopup": "dialog", title, click },
    start,
  );
}
