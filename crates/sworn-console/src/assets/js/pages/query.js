// The SQL editor, with its answer as a picture and a table, and the answer's proof.

import { addressOf, note, place } from "../address.js";
import { streams } from "../api.js";
import { answerCard, card } from "../card.js";
import { completion } from "../completion.js";
import { csvButton } from "../csv.js";
import { el, fill, heading } from "../dom.js";
import { sqlName } from "../format.js";
import { empty } from "../notice.js";
import { picture } from "../picture.js";
import { savedQueries } from "../saved.js";
import { shareButton } from "../share.js";
import { answerTable } from "../table.js";
import { verdictInFull } from "../verdict.js";
import { turns } from "../waiting.js";
import { newestRows } from "./streams.js";

/** What was typed and not yet run, by the query that the address had then. */
const DRAFT = "sworn.draft.";
const GAP_MS = 500;
/** These answers change though no watched stream does, and so are asked again after a while. */
const DRIFTING = /\bnow\s*\(|\bcurrent_(date|timestamp)\b|^\s*show\b/i;
const DRIFT_MS = 5000;
const MOST_EXAMPLES = 4;
const LISTING = ["All streams", "SHOW STREAMS"];
const DEMO_EXAMPLES = [
  [
    "Views by campaign",
    "SELECT window_start, campaign, sum(views) AS views\nFROM TUMBLE(shop_campaigns, ts, INTERVAL '2 seconds')\nWHERE ts > now() - INTERVAL '2 minutes'\nGROUP BY window_start, campaign",
  ],
  [
    "A price range",
    "SELECT count(*) AS trades, sum(size) AS shares\nFROM trades WHERE price BETWEEN 100 AND 200",
  ],
  [
    "One symbol's day",
    "SELECT window_start, round(avg(price), 2) AS price\nFROM TUMBLE(trades, time, INTERVAL '15 minutes')\nWHERE symbol = 'ACCX' GROUP BY window_start",
  ],
  [
    "A consented view",
    "SELECT item, sum(quantity) AS sold FROM research GROUP BY item ORDER BY sold DESC",
  ],
  ["Explain", "EXPLAIN SELECT symbol, max(price) FROM trades GROUP BY symbol"],
];

/** @type {import("../shell.js").Page} */
export function queryPage({ signal, state, identity, isDemo }) {
  const [nextTurn, saved] = [turns(signal), savedQueries(identity, signal)];
  // Without the list there are only fewer examples and no names to offer.
  const listing = streams(signal).catch(() => []);
  const results = el(
    "div",
    { class: "grid" },
    empty("Nothing asked yet", "Write a query, or start from an example."),
  );
  let asked = state.get("sql") ?? "";
  const editor = el("textarea", {
    "aria-label": "SQL",
    placeholder: "SELECT, EXPLAIN, DESCRIBE or SHOW STREAMS",
    rows: 4,
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    input: (event) => sessionStorage.setItem(DRAFT + asked, event.target.value),
    keydown: (event) =>
      event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
  });
  const ask = () => asked && fill(results, answerCards(asked, live.checked, run, nextTurn()));
  const change = () => {
    note({ live: live.checked ? "1" : "" });
    ask();
  };
  const checked = state.has("live") || (isDemo && !asked);
  /** @type {HTMLInputElement} */
  const live = el("input", { type: "checkbox", checked, change });
  /** @param {string} sql */
  const stateOf = (sql) => ({
    sql,
    live: live.checked ? "1" : "",
    ...(sql !== asked && { x: "", y: "", by: "" }),
  });
  /** @param {string} sql */
  const run = (sql) => {
    if (editor.value === sql) sessionStorage.removeItem(DRAFT + asked);
    sessionStorage.removeItem(DRAFT + sql);
    note(stateOf(sql), { isStep: true });
    editor.value = asked = sql;
    ask();
  };
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    run(editor.value);
  };
  const save = () => {
    const whole = { ...Object.fromEntries(place().state), ...stateOf(editor.value) };
    if (form.reportValidity()) saved.save(addressOf("#/query", whole));
  };
  const examples = el("div", { class: "controls examples" });
  /** @type {HTMLFormElement} */
  const form = el(
    "form",
    { class: "card editor", submit },
    el("div", { class: "field" }, editor, completion(editor, listing)),
    el(
      "div",
      { class: "controls" },
      el("button", { class: "primary" }, "Run", el("kbd", {}, "Ctrl ↵")),
      el("button", { type: "button", click: save }, "Save…"),
      shareButton(() => ({ queries: [editor.value] })),
      el("label", { class: "inline", title: "Ask again whenever a stream changes" }, live, "Live"),
      examples,
    ),
    saved.node,
  );

  /** @param {string[][]} offers */
  const offer = (offers) =>
    fill(
      examples,
      offers.map(([label, sql]) =>
        el("button", { type: "button", class: "chip", click: () => run(sql) }, label),
      ),
    );
  if (isDemo) offer(DEMO_EXAMPLES);
  else listing.then((listed) => offer([LISTING, ...ownExamples(listed)]));

  editor.value = sessionStorage.getItem(DRAFT + asked) ?? asked;
  ask();
  return [heading("Query", "An answer is shown only once its proof has passed."), form, results];
}

/** @param {import("../api.js").Stream[]} listed */
function ownExamples(listed) {
  return listed.slice(0, MOST_EXAMPLES).map((stream) => [stream.name, newestRows(stream)]);
}

/**
 * The answer's card, and one for its proof that is there only while the answer is.
 *
 * @param {string} sql
 * @param {boolean} isLive
 * @param {(sql: string) => void} run
 * @param {AbortSignal} signal
 */
function answerCards(sql, isLive, run, signal) {
  const { x, y, by } = Object.fromEntries(place().state);
  const [draw, judge] = [picture({ x, y, by }, note, signal), verdictInFull()];
  const tabulate = answerTable(undefined, csvButton("answer.csv", sql));
  const proof = el("div", { class: "body" });
  const proofCard = card("Proof", "wide", proof);
  proofCard.hidden = true;
  /** @param {import("../api.js").Problem} problem */
  const onFail = (problem) => {
    proofCard.hidden = true;
    fill(proof);
    problem.mend = (name) => run(renamed(sql, problem.stream, name));
    if (problem.kind === "invalid" && /slide\s+every/i.test(sql)) {
      problem.message += "\nTo follow a query here, leave SLIDE EVERY out and tick Live.";
    }
  };
  /** @param {import("../api.js").Answer} answer */
  const view = (answer) => {
    fill(proof, judge(answer));
    proofCard.hidden = false;
    return [!/^\s*(explain|show)\b/i.test(sql) && draw(answer), tabulate(answer)].flat();
  };
  const pace = isLive && { gap: GAP_MS, drift: DRIFTING.test(sql) ? DRIFT_MS : undefined };
  return [answerCard({ title: "Answer", sql, onFail, ...pace }, view, signal), proofCard];
}

/**
 * The query with another stream in place of one, wherever its name stands as a stream's can.
 *
 * @param {string} sql
 * @param {string} old
 * @param {string} name
 */
function renamed(sql, old, name) {
  const names =
    /'[^']*'|(?<=(?:\b(?:from|join|describe)\s|(?:tumble|hop|session)\s*\()\s*)("[^"]*"|\w+)|("[^"]*"|\w+)(?=\.)/gi;
  return sql.replace(names, (word) =>
    word.replaceAll('"', "").toLowerCase() === old.toLowerCase() ? sqlName(name) : word,
  );
}
