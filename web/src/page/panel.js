// One answer on a page: its figures with their verdict, or else why there are none, and never both.

import { SwornError } from "../error.js";
import { answerTable, el, fill, picture, save } from "./console.js";
import { headed } from "./link.js";
import { SAVED_TROUBLE, TROUBLES, caveats, holdings, moment, plain } from "./words.js";

/** @typedef {import("../client.js").Answer} Answer */

const MOST_ROWS = 5000;
/** An answer is asked for again only after this many times as long as it took. */
const REST = 10;
const LEAST_REST_MS = 1000;
/** A timer that is set for longer rings at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** @type {CSSStyleSheet | undefined} */
let sheet;

export class Panel {
  #heading = el("h2");
  #body = el(
    "div",
    { class: "stack", "aria-live": "polite" },
    el("p", { class: "muted" }, "Checking…"),
  );
  #stamp = el("summary");
  #facts = el("div");
  #footer = el("details", { class: "stamp", hidden: true });
  /** @type {Answer | undefined} */
  #answer;
  #draw;

  /**
   * @param {HTMLElement} host
   * @param {{ show?: string | null, signal: AbortSignal }} options
   */
  constructor(host, { show, signal }) {
    const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
    if (!sheet) (sheet = new CSSStyleSheet()).replaceSync(SWORN_STYLE);
    root.adoptedStyleSheets = [sheet];
    const click = () => this.#answer && save("answer.proof", this.#answer.proof);
    fill(
      this.#footer,
      this.#stamp,
      this.#facts,
      el("button", { type: "button", click }, "Save the proof"),
    );
    root.replaceChildren(el("section", { part: "card" }, this.#heading, this.#body, this.#footer));
    delete host.dataset.state;
    this.host = host;
    const [chart, table] = [picture({}, () => {}, signal), answerTable()];
    const rows = el("details");
    const summary = el("summary", {}, "Show as a table");
    /** @param {ReturnType<typeof drawn>} answer */
    this.#draw = (answer) => {
      const drawing = show !== "table" && chart(answer);
      if (!drawing) return [table(answer)].flat();
      const isAllShown =
        answer.total === 1 && answer.columns.every(({ kind }) => kind === "number");
      return [drawing, !isAllShown && fill(rows, summary, table(answer))].flat();
    };
  }

  /**
   * Keeps the answer to `sql` fresh for as long as the page is in view.
   *
   * @param {() => import("../client.js").Client} client
   * @param {string} sql
   * @param {{ seconds: number, signal: AbortSignal }} options
   */
  async keep(client, sql, { seconds, signal }) {
    fill(this.#heading, plain(headed(sql).heading));
    // No server gets to keep a figure on show by being slow, and a device that slept lost its timer.
    let [expiry, timer] = [Infinity, 0];
    const expire = () => {
      clearTimeout(timer);
      if (!this.#answer || signal.aborted) return;
      const message = "no newer answer has come, and the last one is now too old";
      if (Date.now() >= expiry) this.fail(new SwornError({ kind: "stale", message }));
      else timer = setTimeout(expire, Math.min(expiry - Date.now(), LONGEST_TIMER_MS));
    };
    document.addEventListener("visibilitychange", expire, { signal });
    // The first answer also waits for the verifier to start.
    for (let isFirst = true; !signal.aborted; isFirst = false) {
      const start = performance.now();
      let rest = seconds * 1000;
      try {
        const answer = await client().query(sql, { signal });
        this.show(answer);
        expiry = Date.parse(answer.verdict.asOf) + client().maxAge * 1000;
        expire();
        if (!isFirst) rest = Math.max(rest, REST * (performance.now() - start));
        rest = Math.min(rest, Math.max((expiry - Date.now()) / 2, LEAST_REST_MS));
      } catch (error) {
        if (!signal.aborted) this.fail(error);
      }
      await nextTurn(rest, signal);
    }
  }

  /** @param {Answer} answer */
  show(answer) {
    const { verdict } = answer;
    if (verdict.streams.length === 0) {
      const message = "the question reads no stream, so nothing in its answer was signed";
      return this.fail(new SwornError({ kind: "invalid", message }));
    }
    this.#answer = answer;
    const notes = caveats(verdict).map((caveat) => el("p", { class: "caveat" }, caveat));
    fill(this.#body, this.#draw(drawn(answer)), notes);
    fill(this.#stamp, el("b", {}, "✓ Verified"), ` as of ${moment(verdict.asOf)}`);
    fill(
      this.#facts,
      el("p", {}, "This device worked out the answer to this question:"),
      el("pre", {}, plain(headed(verdict.question).question)),
      el("p", {}, `It used records that were signed with the key ${verdict.signer}.`),
      verdict.streams.map((stream) => el("p", {}, plain(holdings(stream)))),
      verdict.warnings.map((warning) => el("p", { class: "muted" }, `Note: ${plain(warning)}`)),
    );
    this.#mark("verified");
  }

  /**
   * @param {unknown} error
   * @param {boolean} [isSaved] Whether the proof came from a file, and not from a server.
   */
  fail(error, isSaved = false) {
    const kind = error instanceof SwornError ? error.kind : "failed";
    const [title, meaning] = isSaved ? SAVED_TROUBLE : TROUBLES[kind];
    const message = plain(error instanceof Error ? error.message : String(error));
    this.#answer = undefined;
    if (this.host.dataset.state !== kind) {
      const more = el("details", {}, el("summary", {}, "Details"), el("pre", {}, message));
      fill(
        this.#body,
        el(
          "div",
          { class: "trouble", role: "alert" },
          el("b", {}, title),
          el("p", {}, meaning),
          more,
        ),
      );
    }
    fill(this.#stamp);
    fill(this.#facts);
    this.#mark(kind);
  }

  /** @param {string} state */
  #mark(state) {
    this.#footer.hidden = state !== "verified";
    this.host.dataset.state = state;
  }
}

/**
 * An answer as the console's views take it.
 *
 * @param {Answer} answer
 */
function drawn({ columns, rows, verdict }) {
  /** @type {(kind: string) => "number" | "time" | "text"} */
  const shape = (kind) => (kind === "time" ? kind : /text|boolean/.test(kind) ? "text" : "number");
  const { question, isEstimate: is_estimate, isIncomplete: is_incomplete } = verdict;
  return /** @type {Parameters<ReturnType<typeof picture>>[0]} */ ({
    columns: columns.map(({ name, type, kind }) => ({
      name: plain(name),
      type,
      kind: shape(kind),
    })),
    rows: rows
      .slice(0, MOST_ROWS)
      .map((row) => row.map((it) => (it === null ? it : plain(String(it))))),
    total: rows.length,
    verdict: { question: headed(question).question, is_estimate, is_incomplete },
  });
}

/**
 * Waits until `milliseconds` have passed with the page in view, or it has come back into view.
 *
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
async function nextTurn(milliseconds, signal) {
  const done = new AbortController();
  await new Promise((resolve) => {
    const wake = () => document.hidden || resolve(undefined);
    setTimeout(wake, milliseconds);
    document.addEventListener("visibilitychange", wake, { signal: done.signal });
    signal.addEventListener("abort", resolve, { signal: done.signal });
  });
  done.abort();
}
