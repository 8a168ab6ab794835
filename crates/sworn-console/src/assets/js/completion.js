// Completing the names of streams and columns in the editor.

import { el, fill } from "./dom.js";
import { sqlName } from "./format.js";

/**
 * @typedef {import("./api.js").Stream} Stream
 * @typedef {{ name: string, kind: string }} Offer
 */

const MOST_OFFERS = 8;
const AFTER_STREAM_WORD = /\b(from|join|describe|(tumble|hop|session)\s*\()\s*$/i;

/**
 * The list that offers names for the word at the editor's caret. Tab takes the marked one.
 *
 * @param {HTMLTextAreaElement} editor
 * @param {Promise<Stream[]>} listing
 */
export function completion(editor, listing) {
  const list = el("div", { id: "names", class: "names", role: "listbox", "aria-label": "Names" });
  /** @type {Stream[]} */
  let streams = [];
  /** @type {Offer[]} */
  let offers = [];
  let [start, marked] = [0, 0];

  /** @param {Offer[]} wanted */
  const show = (wanted, mark = 0) => {
    [offers, marked] = [wanted, mark];
    const option = (/** @type {Offer} */ offer, /** @type {number} */ place) =>
      el(
        "span",
        {
          id: `name-${place}`,
          role: "option",
          "aria-selected": String(place === marked),
          // The editor keeps the focus.
          mousedown: (event) => event.preventDefault(),
          click: () => take(offer),
        },
        offer.name,
        el("small", {}, offer.kind),
      );
    fill(
      list,
      offers.map(option),
      offers.length > 0 && el("kbd", { "aria-hidden": "true" }, "Tab"),
    );
    if (offers.length > 0) editor.setAttribute("aria-activedescendant", `name-${marked}`);
    else editor.removeAttribute("aria-activedescendant");
  };
  /** @param {Offer} offer */
  const take = ({ name }) => {
    const after = /^\w*"?/.exec(editor.value.slice(editor.selectionEnd))?.[0] ?? "";
    editor.setSelectionRange(start, editor.selectionEnd + after.length);
    // Unlike a change of its value, this can be undone.
    document.execCommand("insertText", false, sqlName(name));
    show([]);
  };
  const review = () => {
    const found = offersAt(editor.value, editor.selectionEnd, streams);
    start = found.start;
    show(document.activeElement === editor ? found.offers : []);
  };
  /** @param {KeyboardEvent} event */
  const press = (event) => {
    const { key, shiftKey, isComposing } = event;
    if (offers.length === 0 || shiftKey || isComposing) return;
    const move = key === "ArrowDown" ? 1 : key === "ArrowUp" ? offers.length - 1 : 0;
    if (key === "Tab") take(offers[marked]);
    else if (key.startsWith("Arrow") && move) show(offers, (marked + move) % offers.length);
    else return show([]);
    event.preventDefault();
  };

  editor.setAttribute("aria-autocomplete", "list");
  editor.setAttribute("aria-controls", list.id);
  editor.addEventListener("input", review);
  editor.addEventListener("keydown", press);
  for (const name of ["blur", "click"]) editor.addEventListener(name, () => show([]));
  listing.then((listed) => {
    streams = listed;
    review();
  });
  return list;
}

/**
 * The names that could finish the word before `caret`, and where that word starts.
 *
 * @param {string} sql
 * @param {number} caret
 * @param {Stream[]} streams
 */
function offersAt(sql, caret, streams) {
  const before = sql.slice(0, caret);
  const pieces = before.match(/'[^']*'?|"[^"]*"?|--.*|[\p{L}\p{N}_]+|[^]/gu) ?? [];
  const last = pieces.at(-1) ?? "";
  const word = /^("[^"]*|[\p{L}_][\p{L}\p{N}_]*)$/u.test(last) ? last : "";
  const [start, typed] = [caret - word.length, word.replace('"', "").toLowerCase()];
  const wantsStream = AFTER_STREAM_WORD.test(before.slice(Math.max(0, start - 40), start));
  if (!word && !(wantsStream && /[\s(]$/.test(before)) && last !== ".")
    return { start, offers: [] };

  const words = new Set(sql.toLowerCase().match(/\w+/g));
  const read = streams.filter(({ name }) => words.has(name.toLowerCase()));
  const columns = (read.length > 0 ? read : streams).flatMap(({ columns }) => columns);
  /** @type {Offer[]} */
  const all = wantsStream
    ? streams.map(({ name, is_view }) => ({ name, kind: is_view ? "view" : "stream" }))
    : columns.map(({ name, type }) => ({ name, kind: type }));
  const distinct = [...new Map(all.map((offer) => [offer.name, offer])).values()];
  /** @param {Offer} offer */
  const where = ({ name }) => name.toLowerCase().indexOf(typed);
  const offers = [
    ...distinct.filter((offer) => where(offer) === 0),
    ...distinct.filter((offer) => where(offer) > 0 && typed.length > 2),
  ];
  const isDone = offers.length === 1 && sqlName(offers[0].name) === word;
  return { start, offers: isDone ? [] : offers.slice(0, MOST_OFFERS) };
}
