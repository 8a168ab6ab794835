// A user's quota of queries. The page spends at most half of it unasked, in all its tabs together.

import { pause } from "./waiting.js";

/** A little over a server's minute. */
const MINUTE_MS = 62_000;
const REFUSAL = /max_queries: \S+ may ask (\d+) in a minute/;

let [most, key] = [Infinity, "sworn.spent"];
let queue = Promise.resolve();

/** @param {import("./api.js").Identity} identity */
export function setQuota({ user, max_queries }) {
  [most, key] = [max_queries ?? Infinity, `sworn.spent.${user ?? ""}`];
}

/**
 * A reader's own console is not told its token's quota, until that runs out.
 *
 * @param {string} message
 */
export function learnQuota(message) {
  const found = REFUSAL.exec(message);
  if (!found) return;
  most = Number(found[1]);
  spend(Math.ceil(most / 2) - spent().length);
}

export function spend(count = 1) {
  if (most === Infinity || count <= 0) return;
  localStorage.setItem(key, JSON.stringify([...spent(), ...Array(count).fill(Date.now())]));
}

/** @returns {number[]} The times of the last minute's queries. */
function spent() {
  const times = JSON.parse(localStorage.getItem(key) ?? "[]");
  return times.filter((/** @type {number} */ time) => Math.abs(Date.now() - time) < MINUTE_MS);
}

/**
 * Waits until the page may ask one query of its own accord, and counts it. Callers take turns.
 *
 * @param {AbortSignal} signal Ends the wait, and then nothing is counted.
 * @param {(most: number) => void} onWait
 */
export function allowance(signal, onWait) {
  if (most === Infinity) return Promise.resolve();
  const isSpent = () => spent().length >= Math.floor(most / 2);
  let hasTurn = false;
  const turn = queue.then(async () => {
    while (!signal.aborted && isSpent()) await pause(1000, signal);
    if (!signal.aborted) spend();
    hasTurn = true;
  });
  queue = turn;
  setTimeout(() => hasTurn || signal.aborted || onWait(most));
  return turn;
}
