// Cards. Each shows what it last got, or else why there is nothing, and never both.

import { query } from "./api.js";
import { el, fill } from "./dom.js";
import { keep } from "./live.js";
import { heldBack, loading, trouble } from "./notice.js";
import { allowance, spend } from "./quota.js";
import { handsOff, keepingPlace } from "./steady.js";
import { unproved, verdictLine } from "./verdict.js";
import { ended, pause } from "./waiting.js";
import { change } from "./watch.js";

/**
 * @typedef {import("./api.js").Answer} Answer
 * @typedef {import("./api.js").Problem} Problem
 * @typedef {import("./dom.js").Child} Child
 */

/**
 * Draws a result. It may return the nodes that it returned before, brought up to date.
 *
 * @template Result
 * @typedef {(result: Result) => Child | Child[]} View
 */

/**
 * @typedef {object} Frame
 * @property {string} title
 * @property {string} [size] A class of the grid.
 * @property {number} [gap] The least milliseconds between results. With it, the card is live.
 *
 * @typedef {object} Asking
 * @property {string} sql
 * @property {boolean} [atPublisher]
 * @property {boolean} [isUnasked] Whether even its first query is the page's idea, and not the user's.
 * @property {number} [drift] The milliseconds after which the time alone can change a live answer.
 * @property {(problem: Problem) => void} [onFail]
 */

/** What has been waiting this long for its successor is dimmed. */
const OVERDUE_MS = 10_000;
/** These may pass by themselves, so even a card that is not live asks again. */
const PASSING = ["failed", "stale", "unreachable"];

/**
 * @param {string} title
 * @param {string} size
 * @param {...(Child | Child[])} contents
 */
export function card(title, size, ...contents) {
  return el(
    "section",
    { class: `card ${size}`, "aria-label": title },
    el("h2", {}, title),
    ...contents,
  );
}

/**
 * The card of a verified answer. A live one asks again when a stream that it reads has changed.
 *
 * @param {Frame & Asking} frame
 * @param {View<Answer>} view
 * @param {AbortSignal} signal
 */
export function answerCard(frame, view, signal) {
  const { sql, atPublisher, gap, drift, onFail } = frame;
  const { node, body, timed, show, fail } = parts(frame, view, verdictLine().show, signal);
  node.dataset.sql = sql;
  const isFree = /^\s*show\b/i.test(sql);
  let isUnasked = frame.isUnasked ?? false;

  const awaitQuota = async () => {
    const insisted = new AbortController();
    const waits = AbortSignal.any([signal, insisted.signal]);
    const insist = () => {
      insisted.abort();
      spend();
    };
    /** @type {Element | undefined} */
    let remark;
    /** @param {number} most */
    const onWait = (most) => {
      body.querySelector(".loading")?.remove();
      body.append((remark = heldBack(most, insist)));
    };
    await Promise.race([allowance(waits, onWait), ended(waits)]);
    remark?.remove();
  };
  /** @type {import("./live.js").Task<Answer>} */
  const task = {
    async ask() {
      if (!isFree) await (isUnasked ? awaitQuota() : spend());
      isUnasked = true;
      return timed(query(sql, signal, atPublisher));
    },
    show,
    fail(problem, willRetry) {
      onFail?.(problem);
      fail(problem, willRetry);
    },
    // A query that a server gave up on must not be sent again and again unasked.
    retries: ({ kind }) => gap !== undefined || kind === "stale",
    async next({ sizes }, turn) {
      if (gap === undefined) return ended(turn);
      await pause(gap, turn);
      await Promise.race([change(sizes, turn), drift ? pause(drift, turn) : ended(turn)]);
    },
  };
  keep(task, signal);
  return node;
}

/**
 * The card of what no proof covers and no watch can follow, which it asks for after each `gap`.
 *
 * @template Result
 * @param {Frame & { gap: number, source: string }} frame
 * @param {(signal: AbortSignal) => Promise<Result>} ask
 * @param {View<Result>} view
 * @param {AbortSignal} signal
 */
export function reportCard(frame, ask, view, signal) {
  const { node, timed, show, fail } = parts(frame, view, () => unproved(frame.source), signal);
  /** @type {import("./live.js").Task<Result>} */
  const task = {
    ask: (signal) => timed(ask(signal)),
    show,
    fail,
    retries: ({ kind }) => PASSING.includes(kind),
    next: (_, turn) => pause(frame.gap, turn),
  };
  keep(task, signal);
  return node;
}

/**
 * @template Result
 * @param {Frame} frame
 * @param {View<Result>} view
 * @param {View<Result>} foot
 * @param {AbortSignal} signal
 */
function parts({ title, size = "wide" }, view, foot, signal) {
  const [body, footer] = [el("div", { class: "body" }, loading()), el("footer")];
  const node = card(title, size, body, footer);
  /** @param {Promise<Result>} asking */
  const timed = (asking) => {
    const timer = setTimeout(() => node.classList.add("overdue"), OVERDUE_MS);
    return asking.finally(() => {
      clearTimeout(timer);
      node.classList.remove("overdue");
    });
  };
  /** @type {(result: Result, turn: AbortSignal) => Promise<void>} */
  const show = async (result, turn) => {
    await handsOff(node, turn);
    if (signal.aborted) return;
    keepingPlace(node, () => {
      fill(body, view(result));
      fill(footer, foot(result));
    });
  };
  /** @type {(problem: Problem, willRetry: boolean) => void} */
  const fail = (problem, willRetry) => {
    showTrouble(body, problem, willRetry);
    fill(footer);
  };
  return { node, body, timed, show, fail };
}

/**
 * The same failure again leaves its notice alone, so that it can be read, copied and clicked.
 *
 * @param {HTMLElement} node
 * @param {Problem} problem
 * @param {boolean} willRetry
 */
function showTrouble(node, problem, willRetry) {
  const notice = trouble(problem, willRetry);
  if (!notice.isEqualNode(node.firstChild)) fill(node, notice);
}

/**
 * Stands in for what cannot be laid out until `ask` has succeeded.
 *
 * @template Result
 * @param {(signal: AbortSignal) => Promise<Result>} ask
 * @param {View<Result>} view
 * @param {AbortSignal} signal
 * @param {{ once?: boolean }} [options]
 */
export function awaited(ask, view, signal, { once } = {}) {
  const node = el("div", { class: "grid" }, loading());
  /** @type {import("./live.js").Task<Result>} */
  const task = {
    ask,
    show: (result) => fill(node, view(result)),
    fail: (problem, willRetry) => showTrouble(node, problem, willRetry),
    retries: ({ kind }) => !once && [...PASSING, "rejected"].includes(kind),
  };
  keep(task, signal);
  return node;
}
