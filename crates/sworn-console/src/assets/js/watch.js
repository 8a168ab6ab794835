// Waiting for streams to change. A browser has few connections, so all cards share one request.

import { call } from "./api.js";

/** @typedef {{ sizes: Record<string, number>, end: () => void }} Waiter */

/** @type {Set<Waiter>} */
const waiters = new Set();
/** @type {{ seen: Map<string, number>, request: AbortController } | undefined} */
let held;

/**
 * Waits until a stream has moved on from an answer's `sizes`, or can no longer be watched.
 *
 * @param {Record<string, number>} sizes
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function change(sizes, signal) {
  return new Promise((resolve) => {
    const end = () => {
      waiters.delete(waiter);
      queueMicrotask(review);
      resolve();
    };
    const waiter = { sizes, end };
    if (signal.aborted) return resolve();
    signal.addEventListener("abort", end);
    waiters.add(waiter);
    review();
  });
}

/** Makes the request anew, unless the one that is held would serve. */
function review() {
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const { sizes } of document.hidden ? [] : waiters) {
    for (const [name, size] of Object.entries(sizes)) {
      seen.set(name, Math.min(size, seen.get(name) ?? size));
    }
  }
  if (seen.size > 0 && [...seen].every(([name, size]) => held?.seen.get(name) === size)) return;
  held?.request.abort();
  held = undefined;
  if (seen.size === 0) return;

  const request = new AbortController();
  held = { seen, request };
  /** @param {string[]} changed */
  const settle = (changed) => {
    if (request.signal.aborted) return;
    held = undefined;
    for (const { sizes, end } of waiters) {
      if (changed.some((name) => sizes[name] === seen.get(name))) end();
    }
    review();
  };
  call("watch", { seen: Object.fromEntries(seen) }, request.signal).then(
    ({ changed }) => settle(changed),
    () => settle([...seen.keys()]),
  );
}

document.addEventListener("visibilitychange", review);
