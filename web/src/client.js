// A reader of one publisher's streams, through any of its servers.

import { values } from "./answer.js";
import { SwornError, blamed, gravest } from "./error.js";
import { Memory } from "./memory.js";
import { Server } from "./server.js";
import { MAX_PROOF_BYTES, send } from "./transport.js";
import { call } from "./verifier.js";
import { follow } from "./watch.js";

/**
 * @typedef {object} Demands
 * @property {string} key The publisher's, as `sworn key` prints it. It is all that a reader trusts.
 * @property {string[]} [witnesses] The keys of witnesses that must have cosigned.
 * @property {number} [quorum] How many of those must have, if not all.
 */

/**
 * @typedef {object} Settings
 * @property {number} [maxAge] The age in seconds past which an answer is stale. The default is 60.
 * @property {string} [token] A user's. Only the publisher sees it.
 * @property {import("./memory.js").Store | null} [storage] Where the newest states that were seen are
 *   kept, so that no server can go back on them. The default is a browser's `localStorage`. With
 *   null, and in Node, they last as long as the client.
 */

/** @typedef {import("./answer.js").Table & { proof: Uint8Array<ArrayBuffer> }} Answer */

export class Client {
  /** @type {import("./watch.js").Reader} */
  #reader;

  /**
   * @param {string | URL | (string | URL)[]} urls
   * @param {Demands & Settings} options
   */
  constructor(urls, { maxAge = 60, token, storage, ...demands }) {
    const trust = { ...checked(demands), maxAge };
    const servers = [urls].flat().map((url) => new Server(String(url), trust, token));
    // JSON would turn such a number into none at all.
    if (servers.length === 0 || !Number.isFinite(maxAge)) {
      throw invalid("a client needs a server, and a number for any maxAge");
    }
    this.#reader = { servers, trust, memory: new Memory(trust.key, storage) };
  }

  /** The age in seconds past which an answer is stale. */
  get maxAge() {
    return this.#reader.trust.maxAge;
  }

  /**
   * Asks each server in turn, until one gives a sound answer.
   *
   * @param {string} sql
   * @param {{ signal?: AbortSignal }} [options]
   * @returns {Promise<Answer>}
   */
  async query(sql, { signal } = {}) {
    const { servers, trust, memory } = this.#reader;
    const streams = await call("streams", { trust, sql });
    const failures = [];
    for (const server of servers) {
      // Another query may move the memory past what this one is sent, so it is read first.
      const before = memory.recall(streams);
      try {
        const request = { body: sql, limit: MAX_PROOF_BYTES, signal };
        const { bytes, behind } = await server.read(streams, "/v1/query", request);
        const { columns, rows, verdict, heads } = await server.check(
          { streams, seen: Object.values(before).flat(), signal },
          (known) => call("verify", { trust, sql, known }, bytes),
        );
        signal?.throwIfAborted();
        if (behind) verdict.warnings.push(`${server.url}: it says that it is behind: ${behind}`);
        verdict.warnings.push(
          ...failures.map((it) => it.message),
          ...memory.advance(before, heads),
        );
        return { columns, rows: values(columns, rows), verdict, proof: bytes };
      } catch (thrown) {
        failures.push(blamed(thrown, server.url));
      }
    }
    throw gravest(failures);
  }

  /**
   * Follows a query that has `SLIDE EVERY`, `TUMBLE`, `HOP` or `SESSION`, window by window. If a
   * server fails, it goes on through another with no window lost or repeated. It throws once none has
   * been fresh for `maxAge`, or every one has been rejected.
   *
   * @param {string} sql
   * @param {import("./watch.js").WatchOptions} [options]
   */
  watch(sql, options = {}) {
    return follow(this.#reader, sql, options);
  }

  /**
   * Whose key it is: an address that the key has signed, and whose own server says over https that
   * the key is its own. There is none if that cannot be confirmed just now.
   *
   * @returns {Promise<string | undefined>}
   */
  async publisher() {
    const { servers, trust } = this.#reader;
    for (const server of servers) {
      for (const url of await server.publisherUrls().catch(() => [])) {
        if ((await keyOf(url)) === trust.key.trim()) return url;
      }
    }
    return undefined;
  }
}

/**
 * The key of the publisher at `url`, if one answers there.
 *
 * @param {string} url
 */
export function keyOf(url) {
  return send(`${url}/v1/key`, {}).then(
    ({ bytes }) => new TextDecoder().decode(bytes),
    () => undefined,
  );
}

/**
 * Checks a saved proof, offline and whatever its age. Without `sql` it answers the question that it
 * holds, so read `verdict.question` before you rely on the rows.
 *
 * @param {Uint8Array<ArrayBuffer> | ArrayBuffer} saved
 * @param {Demands & { sql?: string }} options
 * @returns {Promise<Answer>}
 */
export async function verify(saved, { sql, ...demands }) {
  const proof = saved instanceof ArrayBuffer ? new Uint8Array(saved) : saved;
  if (!(proof instanceof Uint8Array)) throw invalid("a proof is a Uint8Array or an ArrayBuffer");
  const [trust, known] = [checked(demands), { now: Date.now(), seen: [], extensions: [] }];
  const { columns, rows, verdict } = await call("verify", { trust, sql, known }, proof);
  return { columns, rows: values(columns, rows), verdict, proof };
}

/**
 * A demand that is misspelt would otherwise not be made.
 *
 * @param {Demands} demands
 */
function checked({ key, witnesses = [], quorum, ...unknown }) {
  const [name] = Object.keys(unknown);
  if (name) throw invalid(`there is no option named ${JSON.stringify(name)} here`);
  if (typeof key !== "string") throw invalid("the option key must be the publisher's, as text");
  if (quorum !== undefined && !(Number.isInteger(quorum) && quorum > 0)) {
    throw invalid("a quorum is a whole number from 1");
  }
  return { key, witnesses, quorum };
}

/** @param {string} message */
function invalid(message) {
  return new SwornError({ kind: "invalid", message });
}
