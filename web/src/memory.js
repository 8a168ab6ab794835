// The newest signed state that a reader has seen of each stream.

/**
 * @typedef {import("./protocol.js").Heads} Heads
 * @typedef {Pick<Storage, "getItem" | "setItem">} Store
 */

export class Memory {
  #name;
  #store;
  /** What the store would hold, for as long as it takes nothing. @type {Map<string, string>} */
  #unsaved = new Map();

  /**
   * @param {string} key The publisher's.
   * @param {Store | null} store
   */
  constructor(key, store = browsersStore()) {
    this.#name = `sworn ${key.trim()}`;
    this.#store = store;
  }

  /**
   * What was last seen of these streams.
   *
   * @param {string[]} streams
   * @returns {Heads}
   */
  recall(streams) {
    return Object.fromEntries(streams.map((name) => [name, this.#read(name)?.split(" ") ?? []]));
  }

  /**
   * Remembers `now`, which was checked against `before`, and says why if it cannot. If another query
   * has moved the memory on since then, nothing is known of how the two relate, and that one stays.
   *
   * @param {Heads} before
   * @param {Heads} now
   */
  advance(before, now) {
    const warnings = [];
    for (const [stream, old] of Object.entries(before)) {
      if (!Object.hasOwn(now, stream) || (this.#read(stream) ?? "") !== old.join(" ")) continue;
      this.#unsaved.set(stream, now[stream].join(" "));
      try {
        this.#store?.setItem(`${this.#name} ${stream}`, now[stream].join(" "));
        if (this.#store) this.#unsaved.delete(stream);
      } catch (error) {
        warnings.push(`what was seen of ${stream} is not kept for the next visit: ${error}`);
      }
    }
    return warnings;
  }

  /** @param {string} stream */
  #read(stream) {
    return this.#unsaved.get(stream) ?? this.#store?.getItem(`${this.#name} ${stream}`);
  }
}

function browsersStore() {
  try {
    return globalThis.window?.localStorage ?? null;
  } catch {
    // A sandboxed frame has none, and so has a site whose visitor blocks it.
    return null;
  }
}
