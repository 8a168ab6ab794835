// A site's lists, in groups that each show one. A click on a row filters the whole page by it.

import { bars } from "../bars.js";
import { answerCard, card } from "../card.js";
import { csvButton } from "../csv.js";
import { el, fill } from "../dom.js";
import { capitalised, counted, grouped, literal, sqlName } from "../format.js";
import { empty } from "../notice.js";
import { turns } from "../waiting.js";
import { BOUNCE_RATE, TIME_ON_PAGE, UNMEASURED, duration, records, source } from "./board.js";

/**
 * @typedef {import("./board.js").Board} Board
 * @typedef {import("../api.js").Answer} Answer
 *
 * @typedef {object} Aside A second figure for each row.
 * @property {string} name
 * @property {string} heading
 * @property {string} sql
 * @property {string[]} numbers
 * @property {(figure: string) => string} show
 *
 * @typedef {object} Extras
 * @property {string} title
 * @property {string} key
 * @property {Aside} [aside]
 * @property {(column: (key: string) => string) => string} [label] With it, a row is no filter.
 * @property {boolean} [isInOrder] Whether its rows go by their labels, and not by their figures.
 *
 * @typedef {import("./tables.js").Ask & Extras} List
 */

/** A list has the first many rows, and the second in a search. Its CSV has all. */
const TOP = [9, 100];
/** @type {Aside} */
const BOUNCES = {
  name: "bounce_rate",
  heading: "bounce rate",
  sql: BOUNCE_RATE,
  numbers: ["scripted_visits", "engaged_visits"],
  show: (it) => `${it}%`,
};
/** @type {Aside} */
const TIME = {
  name: "seconds_on_page",
  heading: "time on page",
  sql: TIME_ON_PAGE,
  numbers: ["scripted_views", "seconds"],
  show: duration,
};
/** @type {Aside} */
const REVENUE = {
  name: "revenue",
  heading: "revenue",
  sql: "round(sum(cents) / 100.0, 2)",
  numbers: ["cents"],
  show: grouped,
};

/** @type {(title: string, key: string, measure?: string, more?: Partial<List>) => List} */
const list = (title, key, measure = "views", more = {}) => ({ title, key, measure, ...more });
/** @type {List[][]} */
const GROUPS = [
  [
    list("Top pages", "page", "views", { aside: TIME }),
    list("Entry pages", "page", "visits", { aside: BOUNCES }),
    list("Missing pages", "page", "requests", { label: (column) => column("page") }),
  ],
  [
    list("Sources", "source", "visits", { aside: BOUNCES }),
    list("Channels", "channel", "visits", { aside: BOUNCES }),
    list("Referrers", "referrer"),
  ],
  [
    list("Campaigns", "campaign", "views", { aside: BOUNCES }),
    list("UTM sources", "utm_source"),
    list("UTM media", "medium"),
    list("UTM terms", "term"),
    list("UTM contents", "content"),
  ],
  [list("Countries", "country"), list("Languages", "language")],
  [list("Devices", "device"), list("Browsers", "browser"), list("Systems", "system")],
  [
    list("Outbound links", "link", "clicks", { own: { kind: "outbound" } }),
    list("Downloads", "link", "clicks", { own: { kind: "download" } }),
    list("Dropped beacons", "reason", "beacons", { label: () => "reason" }),
  ],
  [
    list("Goals", "event", "events", { aside: REVENUE }),
    list("Goals by campaign", "campaign", "events", { aside: REVENUE }),
    list("Goals by page", "page", "events", { aside: REVENUE }),
    list("Properties", "property", "events", {
      label: () => "event || ', ' || property || ': ' || value",
    }),
  ],
  [
    list("Funnels", "funnel", "visitors", {
      label: () => "funnel || ' ' || step || ': ' || event",
      isInOrder: true,
    }),
  ],
];
/** Null is a value of these, and of others only says that a row has none. */
const UNKNOWABLE = ["country", "language"];
const NAMES = new Map([
  ["country", new Intl.DisplayNames("en", { type: "region" })],
  ["language", new Intl.DisplayNames("en", { type: "language" })],
]);

/** @param {Board} board */
export function lists(board) {
  const { tables } = board;
  const known = GROUPS.map((group) => group.filter((own) => tables.find(own, {})));
  const keys = tables.all.flatMap(({ keys, numbers }) =>
    numbers.includes("views") ? [...keys.keys()] : [],
  );
  const others = [...new Set(keys)].filter((key) => !known.flat().some((it) => it.key === key));
  const declared = others.map((key) => [list(capitalised(key.replaceAll("_", " ")), key)]);
  return [...known, ...declared].filter((group) => group.length > 0).map((it) => tabbed(board, it));
}

/**
 * A key's value as people know it.
 *
 * @param {string} key
 * @param {string} value
 */
export function named(key, value) {
  const isCode = key === "country" ? /^[A-Z]{2}$/.test(value) : /^[a-z]{2,3}$/.test(value);
  return (isCode && NAMES.get(key)?.of(value)) || value;
}

/**
 * @param {Board} board
 * @param {List[]} group
 */
function tabbed(board, group) {
  const [node, nextTurn, id] = [
    el("div", { class: "third stretched" }),
    turns(board.signal),
    group[0].title,
  ];
  /** @param {List} chosen */
  const show = (chosen) => {
    const own = ranking({ ...board, signal: nextTurn() }, chosen);
    /** @param {List} other */
    const tab = (other) => {
      const click = () => {
        board.tabs.set(id, other.title);
        show(other).querySelector("button")?.focus();
      };
      return el("button", { type: "button", class: "chip", click }, other.title);
    };
    const others = group.filter((it) => it !== chosen).map(tab);
    own
      .querySelector("h2")
      ?.after(...(others.length > 0 ? [el("p", { class: "controls" }, others)] : []));
    return fill(node, own);
  };
  return show(group.find(({ title }) => title === board.tabs.get(id)) ?? group[0]);
}

/**
 * @param {Board} board
 * @param {List} own
 */
function ranking(board, own) {
  const [{ title, key, measure }, { site, period, search, signal }] = [own, board];
  const from = source(board, own);
  if (typeof from === "string") return card(title, "", el("p", { class: "muted" }, from));
  const aside = own.aside?.numbers.every((it) => from.table.numbers.includes(it))
    ? own.aside
    : undefined;
  const numbers = [...new Set([measure, ...(aside?.numbers ?? [])])];
  const terms = [
    ...(UNKNOWABLE.includes(key) ? [] : ["label IS NOT NULL"]),
    ...(search ? [`strpos(lower(label), ${literal(search.toLowerCase())}) > 0`] : []),
  ];
  /** @param {string} totals */
  const select = (totals) =>
    `SELECT label AS ${sqlName(key)}, sum(${measure}) AS ${measure}${aside ? `, ${aside.sql} AS ${aside.name}` : ""}${totals} ` +
    `FROM (${from.sums(numbers, own.label ?? ((column) => column(key)))}) parts ` +
    `${terms.length > 0 ? `WHERE ${terms.join(" AND ")} ` : ""}GROUP BY 1 HAVING sum(${measure}) > 0 ` +
    `ORDER BY ${own.isInOrder ? "1" : "2 DESC, 1"}`;
  const imported = from.imported ? ", sum(sum(imported)) OVER () AS total_imported" : "";
  const most = TOP[search || own.isInOrder ? 1 : 0];
  const sql = `${select(`, sum(sum(${measure})) OVER () AS total${imported}`)} LIMIT ${most}`;
  const file = `${site}-${title.toLowerCase().replaceAll(" ", "-")}.csv`;
  const download = csvButton(file, select(from.imported ? ", sum(imported) AS imported" : ""));

  /** @param {Answer} answer */
  const view = (answer) => {
    const rows = records(answer);
    const isMeasured = aside && rows.some((row) => row[aside.name] !== null);
    const lack = aside === REVENUE ? "" : UNMEASURED;
    const top = answer.rows.map(([value, figure], place) => {
      const second = aside && rows[place][aside.name];
      const isFilter =
        value !== null && !own.label && !(from.table.task === "mixes" && value === "other");
      return {
        label: value && named(key, value),
        figure,
        aside: own.isInOrder
          ? share(answer, place)
          : isMeasured
            ? second
              ? aside.show(second)
              : lack
            : "",
        pick: isFilter ? () => board.filter(key, value) : undefined,
      };
    });
    const total = Number(rows[0]?.total ?? 0);
    const rest = top.reduce((left, { figure }) => left - Number(figure), total);
    const heading = `${own.isInOrder ? "Visitors who consent" : counted(total, measure.slice(0, -1))} in ${from.table.stream}`;
    const isWaiting = from.table.isDaily && from.table.task !== "mixes" && measure === "views";
    return [
      top.length > 0 &&
        el(
          "p",
          { class: "muted" },
          heading,
          aside && (isMeasured ? `, with ${aside.heading}` : `; ${aside.heading} is ${UNMEASURED}`),
        ),
      ...from.cautions(answer, Number(rows[0]?.total_imported)),
      top.length > 0 ? bars(top, "unknown") : nothing(own, search, isWaiting),
      rest > 0 &&
        el("p", { class: "rest" }, el("span", {}, "All the rest"), el("b", {}, grouped(rest))),
      top.length > 0 &&
        el(
          "p",
          { class: "controls muted" },
          download,
          isWaiting && "The newest few visits are added later.",
        ),
    ];
  };
  return answerCard({ title, size: "", sql, ...period.pace }, view, signal);
}

/**
 * @param {List} own
 * @param {string} search
 * @param {boolean} isWaiting
 */
function nothing({ key, measure }, search, isWaiting) {
  if (search) return empty("Nothing matches the search");
  if (isWaiting) {
    const need =
      key === "country" ? " A country needs the script, or an edge with --countries." : "";
    return empty("Not measured yet", `These come after ten visits, or when the day ends.${need}`);
  }
  if (measure === "clicks") return empty("None measured", "Only the script sees clicks.");
  return empty(`No ${measure} were measured in this period`);
}

/**
 * The share of those who began a funnel that reached the step in this row.
 *
 * @param {Answer} answer
 * @param {number} place
 */
function share({ rows }, place) {
  const [label, count] = rows[place];
  const first = rows.find(([own]) => own?.split(" ")[0] === label?.split(" ")[0]);
  return `${Math.round((100 * Number(count)) / Number(first?.[1]))}%`;
}
