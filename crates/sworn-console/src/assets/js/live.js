// Keeping a result current, for as long as its page is open and in sight.

import { Problem } from "./api.js";
import { ended, event, pause, turns } from "./waiting.js";

/** The pause after a failure starts at the first, and doubles up to the second. */
const RETRY_MS = [250, 4000];
const CONTAGIOUS = ["stale", "rejected"];
const wakes = new EventTarget();

/**
 * @template Result
 * @typedef {object} Task
 * @property {(signal: AbortSignal) => Promise<Result>} ask
 * @property {(result: Result, turn: AbortSignal) => unknown} show
 * @property {(problem: Problem, willRetry: boolean) => void} fail
 * @property {(problem: Problem) => boolean} retries
 * @property {(result: Result, turn: AbortSignal) => Promise<void>} [next] Waits until there is
 *   cause to ask again. Without it, the first result is the last.
 */

/**
 * Runs a task until `signal` ends it. Requests never overlap, so results come in order.
 *
 * @template Result
 * @param {Task<Result>} task
 * @param {AbortSignal} signal
 */
export async function keep({ ask, show, fail, retries, next }, signal) {
  const nextTurn = turns(signal);
  let [wasSound, delay] = [false, RETRY_MS[0]];
  while (!signal.aborted) {
    // A wake ends the turn's waits, even those that have not begun.
    const waits = new AbortController();
    event(wakes, "wake", nextTurn()).then(() => waits.abort());
    try {
      const result = await ask(signal);
      if (signal.aborted) return;
      await show(result, waits.signal);
      [wasSound, delay] = [true, RETRY_MS[0]];
      if (!next) return;
      await next(result, waits.signal);
    } catch (error) {
      if (signal.aborted) return;
      const problem = Problem.from(error);
      fail(problem, retries(problem));
      // What other tasks show came from the same server.
      if (wasSound && CONTAGIOUS.includes(problem.kind)) wake();
      await (retries(problem) ? pause(delay, waits.signal) : ended(waits.signal));
      [wasSound, delay] = [false, Math.min(2 * delay, RETRY_MS[1])];
    }
    while (document.hidden && !signal.aborted) await event(document, "visibilitychange", signal);
  }
}

/** Has every task that is waiting ask at once. */
export function wake() {
  wakes.dispatchEvent(new Event("wake"));
}
