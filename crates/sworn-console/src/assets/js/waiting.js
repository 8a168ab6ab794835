// Things to wait for. Each wait ends early with its signal, and leaves nothing behind.

/**
 * @param {EventTarget} target
 * @param {string} name
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function event(target, name, signal) {
  return new Promise((resolve) => {
    const end = () => {
      target.removeEventListener(name, end);
      signal.removeEventListener("abort", end);
      resolve();
    };
    target.addEventListener(name, end);
    signal.addEventListener("abort", end);
    if (signal.aborted) end();
  });
}

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export function pause(milliseconds, signal) {
  const bell = new EventTarget();
  const timer = setTimeout(() => bell.dispatchEvent(new Event("ring")), milliseconds);
  return event(bell, "ring", signal).then(() => clearTimeout(timer));
}

/** @param {AbortSignal} signal */
export function ended(signal) {
  return event(signal, "abort", signal);
}

/**
 * Gives a signal for each run of something that starts over. It ends at the next, or with `outer`.
 *
 * @param {AbortSignal} outer
 */
export function turns(outer) {
  let turn = new AbortController();
  outer.addEventListener("abort", () => turn.abort());
  return () => {
    turn.abort();
    turn = new AbortController();
    if (outer.aborted) turn.abort();
    return turn.signal;
  };
}
