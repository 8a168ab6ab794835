// Redrawing a card without taking a click, a selection or the focus from its user.

import { event } from "./waiting.js";

const hands = new EventTarget();
let isPressed = false;

/** A click comes after the release, so that is told in a later task. */
function release() {
  setTimeout(() => {
    isPressed = false;
    hands.dispatchEvent(new Event("change"));
  });
}

addEventListener("pointerdown", ({ button }) => (isPressed = button === 0), true);
// A menu of the browser's own can swallow the release.
addEventListener("pointermove", ({ buttons }) => isPressed && buttons === 0 && release(), true);
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, release, true);
addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && release(), true);
window.addEventListener("blur", release);
document.addEventListener("selectionchange", () => hands.dispatchEvent(new Event("change")));

/**
 * Waits while a click is under way, or some of the text in `node` is selected.
 *
 * @param {Node} node
 * @param {AbortSignal} signal
 */
export async function handsOff(node, signal) {
  const isSelected = () => {
    const selection = getSelection();
    return selection?.type === "Range" && node.contains(selection.anchorNode);
  };
  while (!signal.aborted && (isPressed || isSelected())) await event(hands, "change", signal);
}

/**
 * Draws, and then gives the focus and each table's scrolling to whatever took their places.
 *
 * @param {HTMLElement} node
 * @param {() => void} draw
 */
export function keepingPlace(node, draw) {
  const controls = () => [...node.querySelectorAll("a, button, select, summary, [tabindex]")];
  const tables = () => [...node.querySelectorAll(".scroller")];
  const focused = controls().indexOf(/** @type {Element} */ (document.activeElement));
  const offsets = tables().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  draw();
  tables().forEach((table, place) => {
    const [left, top] = offsets[place] ?? [0, 0];
    if (table.scrollLeft !== left || table.scrollTop !== top) table.scrollTo(left, top);
  });
  const heir = controls()[focused];
  if (heir instanceof HTMLElement && !node.contains(document.activeElement)) {
    heir.focus({ preventScroll: true });
  }
}
