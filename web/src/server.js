// One publisher or mirror. A token goes only to an address that the publisher signed, and a mirror
// is shown a ticket that is good only there.

import { toBase64 } from "./bytes.js";
import { SwornError } from "./error.js";
import { address, isLoopback, isPrivate, send } from "./transport.js";
import { call } from "./verifier.js";

/**
 * @typedef {import("./protocol.js").Trust} Trust
 * @typedef {import("./protocol.js").Known} Known
 * @typedef {import("./transport.js").Request} Request
 */

/** A signed address is asked for again after this long, and a ticket after that. */
const ADDRESS_MS = 60_000;
const TICKET_MS = 2000;

export class Server {
  #trust;
  #token;
  /** @type {Map<string, { value: Promise<any>, until: number }>} */
  #kept = new Map();

  /**
   * @param {string} url
   * @param {Trust} trust
   * @param {string} [token]
   */
  constructor(url, trust, token) {
    this.url = address(url);
    this.#trust = trust;
    this.#token = token?.trim();
  }

  /**
   * The addresses that the publisher signed, and that can be reached in private from here.
   *
   * @returns {Promise<string[]>}
   */
  publisherUrls() {
    return this.#keep("", ADDRESS_MS, async () => {
      const { bytes } = await send(`${this.url}/v1/publisher`, {});
      const fields = { trust: this.#trust, token: this.#token, now: Date.now() };
      const urls = await call("addresses", fields, bytes);
      // Seen from elsewhere, a publisher's loopback is this device's.
      return urls.filter((url) => isPrivate(url) && (isLoopback(this.url) || !isLoopback(url)));
    });
  }

  /**
   * Sends a request about `streams`. One that is refused for lack of a ticket says why it had none.
   *
   * @param {string[]} streams
   * @param {string} path
   * @param {Request} request
   */
  async read(streams, path, request) {
    /** @type {unknown} */
    let trouble;
    const pass = this.#pass(streams).catch((error) => void (trouble = error));
    const authorization = await unlessAborted(pass, request.signal);
    return send(this.url + path, { ...request, authorization }).catch((error) => {
      throw trouble && error.kind === "refused" ? trouble : error;
    });
  }

  /**
   * Runs one of the verifier's checks. If that lacks consistency proofs, it is run again with them.
   *
   * @template Checked
   * @param {{ streams: string[], seen: string[], signal?: AbortSignal }} about
   * @param {(known: Known) => Promise<Checked>} check
   */
  async check({ streams, seen, signal }, check) {
    try {
      return await check({ now: Date.now(), seen, extensions: [] });
    } catch (error) {
      if (!(error instanceof SwornError && error.gaps.length > 0)) throw error;
      const extensions = [];
      for (const [log, from, to] of error.gaps) {
        const path = `/v1/streams/${encodeURIComponent(log)}/consistency?from=${from}&to=${to}`;
        extensions.push(toBase64((await this.read(streams, path, { signal })).bytes));
      }
      return check({ now: Date.now(), seen, extensions });
    }
  }

  /** @param {string[]} streams */
  async #pass(streams) {
    if (!this.#token) return undefined;
    const urls = isPrivate(this.url) ? await this.publisherUrls() : [];
    const authorization = `Bearer ${this.#token}`;
    if (urls.some((url) => url.toLowerCase() === this.url.toLowerCase())) return authorization;
    if (urls.length === 0) {
      const message = "the token is not sent, as that takes https to the server and the publisher";
      throw new SwornError({ kind: "refused", message });
    }
    const query = new URLSearchParams({ mirror: this.url, streams: streams.join(",") });
    return this.#keep(String(query), TICKET_MS, async () => {
      const { bytes } = await send(`${urls[0]}/v1/tickets?${query}`, { body: "", authorization });
      return `Ticket ${toBase64(bytes)}`;
    });
  }

  /**
   * What `make` gives, which is kept for a while unless it fails.
   *
   * @template Value
   * @param {string} name
   * @param {number} milliseconds
   * @param {() => Promise<Value>} make
   * @returns {Promise<Value>}
   */
  #keep(name, milliseconds, make) {
    const kept = this.#kept.get(name);
    if (kept && Date.now() < kept.until) return kept.value;
    const value = make();
    this.#kept.set(name, { value, until: Date.now() + milliseconds });
    value.catch(() => this.#kept.delete(name));
    return value;
  }
}

/**
 * Stops waiting for work that others may share.
 *
 * @template Value
 * @param {Promise<Value>} work
 * @param {AbortSignal} [signal]
 * @returns {Promise<Value>}
 */
function unlessAborted(work, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
