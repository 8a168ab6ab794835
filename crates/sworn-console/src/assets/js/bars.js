// Labelled bars, each with its exact figure.

import { el } from "./dom.js";
import { grouped } from "./format.js";

/**
 * @param {{ label: string | null, figure: string | null, colour?: string, aside?: string, pick?: () => void }[]} all
 * @param {string} [unnamed] The label that stands for null.
 */
export function bars(all, unnamed = "null") {
  const lengths = all.map(({ figure }) => Math.abs(Number(figure)) || 0);
  const longest = Math.max(...lengths.filter(Number.isFinite), Number.MIN_VALUE);
  const items = all.map(({ label, figure, colour, aside, pick }, place) => {
    const name = pick
      ? el("button", { type: "button", title: label ?? "", click: pick }, label)
      : el("span", { title: label ?? "" }, label);
    const item = el(
      "li",
      { class: figure?.startsWith("-") && "negative" },
      label === null ? el("i", { class: "null" }, unnamed) : name,
      aside && el("small", {}, aside),
      el("b", {}, figure === null ? "null" : grouped(figure)),
    );
    item.style.setProperty("--length", `${Math.min(100, (100 * lengths[place]) / longest)}%`);
    if (colour && !item.className) item.style.setProperty("--bar", `${colour}44`);
    return item;
  });
  return el("ol", { class: "bars" }, items);
}
