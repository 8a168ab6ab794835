// A site's audience, from the streams that its edges fill. The address holds all that is chosen.

import { note } from "../address.js";
import { query, streams } from "../api.js";
import { awaited } from "../card.js";
import { el, fill, heading, menu } from "../dom.js";
import { shortened, sqlName } from "../format.js";
import { empty } from "../notice.js";
import { spend } from "../quota.js";
import { queriesIn, shareButton } from "../share.js";
import { caution } from "../site/board.js";
import { lists, named } from "../site/lists.js";
import { CUSTOM, Period, SPANS, between } from "../site/period.js";
import { Tables } from "../site/tables.js";
import { tiles, totals, trend } from "../site/totals.js";
import { turns } from "../waiting.js";

const UNASKED = "A site's figures, verified here.";
const COUNTED = "Counted at the edge with no identifier, and verified here.";
const NOT_COUNTED = "Verified here, but some of these rows may have been loaded or erased by hand.";
/** In the address, the name of a filter's key starts with this. */
const FILTER = "is.";
const [ZONE, ZONE_MS] = ["sworn.zone", 60_000];

/** @type {import("../shell.js").Page} */
export function audiencePage({ signal, state, isDemo }) {
  const [controls, purpose] = [el("div", { class: "controls" }), el("span", {}, UNASKED)];
  const [body, nextSite] = [el("div"), turns(signal)];
  /** @param {import("../api.js").Stream[]} listed */
  const layOut = (listed) => {
    const filled = listed.filter(({ is_view }) => !is_view);
    const names = [...new Set(filled.flatMap(({ application }) => application ?? []))];
    if (names.length === 0) return noSite();
    /** @param {string} site */
    const open = (site) => {
      const [tables, turn] = [new Tables(site, listed), nextSite()];
      const sites = menu("Site", names, site, (choice) => {
        const cleared = [...state.keys()].filter((name) => name.startsWith(FILTER));
        choose(state, { site: choice, ...Object.fromEntries(cleared.map((name) => [name, ""])) });
        open(choice);
      });
      fill(controls, sites);
      const page = { site, tables, state, purpose, controls, sites, isDemo };
      return fill(
        body,
        awaited(
          () => zoneOf(tables, turn),
          (zone) => dashboard(page, zone, turn),
          turn,
        ),
      );
    };
    return open(names.find((name) => name === state.get("site")) ?? names[0]);
  };
  return [heading("Audience", purpose, controls), awaited(() => streams(signal), layOut, signal)];
}

/**
 * @param {URLSearchParams} state
 * @param {Record<string, string>} changes An empty value removes its name.
 */
function choose(state, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) state.set(name, value);
    else state.delete(name);
  }
  note(changes, { isStep: true });
}

/**
 * @param {Tables} tables
 * @param {AbortSignal} signal
 */
async function zoneOf({ zoned }, signal) {
  if (zoned.length === 0) return "UTC";
  const newest = zoned.map(
    (name) => `(SELECT zone FROM ${sqlName(name)} ORDER BY _seq DESC LIMIT 1)`,
  );
  const sql = `SELECT coalesce(${newest.join(", ")}, 'UTC')`;
  // The page cannot wait for a quota to allow this, so a reload does not ask again.
  const kept = JSON.parse(sessionStorage.getItem(ZONE) ?? "{}");
  if (kept.sql === sql && Date.now() < kept.until) return String(kept.zone);
  spend();
  const zone = (await query(sql, signal)).rows[0][0] ?? "UTC";
  sessionStorage.setItem(ZONE, JSON.stringify({ sql, zone, until: Date.now() + ZONE_MS }));
  return zone;
}

/**
 * @param {object} page
 * @param {string} page.site
 * @param {Tables} page.tables
 * @param {URLSearchParams} page.state
 * @param {HTMLElement} page.purpose
 * @param {HTMLElement} page.controls
 * @param {HTMLElement} page.sites
 * @param {boolean} page.isDemo
 * @param {string} zone
 * @param {AbortSignal} signal
 */
function dashboard({ site, tables, state, purpose, controls, sites, isDemo }, zone, signal) {
  const [figures, picked] = [el("div", { class: "grid" }), el("span", { class: "controls" })];
  const [nextTurn, tabs] = [turns(signal), new Map()];
  const today = new Date(new Period(SPANS[0], zone).wall(Date.now())).toISOString().slice(0, 10);
  const dates = () => ["from", "to"].map((name) => state.get(name) ?? today);
  const span = () =>
    (state.get("period") === CUSTOM ? between(dates()[0], dates()[1]) : undefined) ??
    SPANS.find(({ id }) => id === state.get("period")) ??
    SPANS.filter(({ id }) => id === (isDemo ? "minute" : "month"))[0];
  /** @param {Record<string, string>} changes */
  const change = (changes) => {
    choose(state, changes);
    show();
  };
  /** @type {(name: string, label: string, type: string, value: string) => HTMLElement} */
  const field = (name, label, type, value) => {
    const input = el("input", { name, type, value });
    input.addEventListener("change", () => change({ [name]: input.value.trim() }));
    return el("label", { class: "inline" }, el("span", {}, label), input);
  };
  const range = [field("from", "From", "date", dates()[0]), field("to", "To", "date", dates()[1])];
  const periods = [...SPANS.map(({ id, name }) => [id, name]), [CUSTOM, "Choose dates"]];
  const period = menu("Period", periods, span().id, (id) => change({ period: id }));
  const share = shareButton(() => ({
    title: `${site}: ${span().name}`,
    queries: queriesIn(figures),
  }));

  function show() {
    const chosen = [...state].filter(([name]) => name.startsWith(FILTER));
    const filters = Object.fromEntries(
      chosen.map(([name, value]) => [name.slice(FILTER.length), value]),
    );
    /** @type {import("../site/board.js").Board} */
    const board = {
      site,
      tables,
      filters,
      tabs,
      period: new Period(span(), zone),
      search: state.get("search") ?? "",
      filter: (key, value) => change({ [FILTER + key]: value }),
      note: provenance(purpose),
      signal: nextTurn(),
    };
    const chips = Object.entries(filters).map(([key, value]) =>
      el(
        "button",
        {
          type: "button",
          class: "chip filter",
          title: "Remove this filter",
          click: () => board.filter(key, ""),
        },
        `${key.replaceAll("_", " ")} is ${shortened(named(key, value), 40)} ×`,
      ),
    );
    const campaign = { app: site, name: filters.campaign };
    fill(
      picked,
      chips,
      campaign.name && shareButton(() => ({ campaign }), "Report for an advertiser…"),
    );
    fill(controls, sites, period, state.get("period") === CUSTOM && range, share);
    const links = tables.streams.map((name) => el("a", { href: `#/streams/${name}` }, name));
    return fill(
      figures,
      tiles(board),
      totals(board),
      trend(board),
      lists(board),
      el("p", { class: "controls muted wide" }, "Its streams that you may read:", links),
    );
  }
  const search = field("search", "Search", "search", state.get("search") ?? "");
  return [el("div", { class: "controls" }, search, picked), show()];
}

/**
 * Keeps `purpose` to what the signed states behind the cards say of where their rows came from.
 *
 * @param {HTMLElement} purpose
 * @returns {import("../site/board.js").Board["note"]}
 */
function provenance(purpose) {
  /** @type {Map<string, boolean>} */
  const streams = new Map();
  fill(purpose, UNASKED);
  return (name, { verdict }) => {
    streams.set(name, verdict?.is_as_counted ?? false);
    fill(purpose, [...streams.values()].every(Boolean) ? COUNTED : NOT_COUNTED);
    return streams.get(name) ? null : caution(`${name} is not just as an edge counted it.`);
  };
}

function noSite() {
  return empty(
    "No site's figures that you may read",
    "Start an edge for a site, and its visits, pages and sources appear here.",
    "sworn edge --host example.org --domain stats.example.org --data DIR",
  );
}
