// A site's audience, from the streams that its edges fill.

import { note } from "../address.js";
import { streams } from "../api.js";
import { awaited } from "../card.js";
import { el, fill, heading, menu } from "../dom.js";
import { empty } from "../notice.js";
import { queriesIn, shareButton } from "../share.js";
import { turns } from "../waiting.js";
import { PERIODS, siteCards } from "./site.js";

const UNASKED = "A site's figures, verified here.";
const COUNTED = "Counted at the edge with no identifier, and verified here.";
const NOT_COUNTED = "Verified here, but some of these rows may have been loaded or erased by hand.";

/** @type {import("../shell.js").Page} */
export function audiencePage({ signal, state, isDemo }) {
  const [controls, nextTurn] = [el("div", { class: "controls" }), turns(signal)];
  const purpose = el("span", {}, UNASKED);
  /** @param {import("../api.js").Stream[]} listed */
  const layOut = (listed) => {
    const filled = listed.filter(({ application, is_view }) => application && !is_view);
    const sites = Map.groupBy(filled, ({ application }) => application ?? "");
    if (sites.size === 0) return noSite();
    const [names, figures] = [[...sites.keys()], el("div", { class: "grid" })];
    /** @param {string | null} wanted */
    const periodOf = (wanted) => PERIODS.find(({ id }) => id === wanted);
    let site = names.find((name) => name === state.get("site")) ?? names[0];
    let period = periodOf(state.get("period")) ?? PERIODS[isDemo ? 0 : 2];
    const show = () =>
      fill(figures, siteCards(sites.get(site) ?? [], period, provenance(purpose), nextTurn()));
    const choose = () => {
      note({ site, period: period.id }, { isStep: true });
      show();
    };
    const periods = PERIODS.map(({ id, name }) => [id, name]);
    fill(
      controls,
      menu("Site", names, site, (choice) => ((site = choice), choose())),
      menu("Period", periods, period.id, (id) => ((period = periodOf(id) ?? period), choose())),
      shareButton(() => ({ title: `${site}: ${period.name}`, queries: queriesIn(figures) })),
    );
    return show();
  };
  return [heading("Audience", purpose, controls), awaited(() => streams(signal), layOut, signal)];
}

/**
 * Keeps `purpose` to what the signed states behind the cards say of where their rows came from.
 *
 * @param {HTMLElement} purpose
 * @returns {import("./site.js").Note}
 */
function provenance(purpose) {
  /** @type {Map<string, boolean>} */
  const streams = new Map();
  fill(purpose, UNASKED);
  return (name, { verdict }) => {
    streams.set(name, verdict?.is_as_counted ?? false);
    fill(purpose, [...streams.values()].every(Boolean) ? COUNTED : NOT_COUNTED);
    if (streams.get(name)) return null;
    return el("p", { class: "caution" }, `${name} is not just as an edge counted it.`);
  };
}

function noSite() {
  return empty(
    "No site's figures that you may read",
    "Put an edge in front of a site, and its pages, campaigns and visitors appear here.",
    "sworn app apply --preset blog --data DIR\nsworn edge --app blog --origin URL --data DIR",
  );
}
