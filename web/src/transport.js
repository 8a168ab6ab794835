// HTTP requests to one server. Nothing that comes back is trusted here.

import { SwornError } from "./error.js";

/** As `sworn-verify` has it. */
export const MAX_PROOF_BYTES = 1 << 30;
const MAX_NOTE_BYTES = 64 << 10;
const MAX_MESSAGE_BYTES = 2000;
/** A server gets this long to reply, and a little longer for each byte, but never this long at once. */
const PATIENCE_MS = 60_000;
const BYTE_MS = 0.02;

/**
 * @typedef {object} Request
 * @property {string} [body] With one, the request is a POST.
 * @property {string} [authorization]
 * @property {number} [limit] The most bytes that the reply may have.
 * @property {AbortSignal} [signal]
 */

/**
 * A server's address, with no slash at its end.
 *
 * @param {string} text
 */
export function address(text) {
  if (!/^https?:\/\/[^\s?#@\\]+$/i.test(text) || !URL.canParse(text)) {
    const message = "a server's address looks like http://127.0.0.1:7401 or https://mirror.example";
    throw new SwornError({ kind: "invalid", message });
  }
  return text.replace(/\/+$/, "");
}

/** @param {string} url */
export function isLoopback(url) {
  return URL.canParse(url) && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}

/**
 * Whether nobody on the way to it could read or change a request.
 *
 * @param {string} url
 */
export function isPrivate(url) {
  return url.startsWith("https://") || isLoopback(url);
}

/**
 * @param {string} url
 * @param {Request} request
 * @returns {Promise<{ bytes: Uint8Array<ArrayBuffer>, behind: string | null }>}
 */
export async function send(url, { body, authorization, limit = MAX_NOTE_BYTES, signal }) {
  signal?.throwIfAborted();
  const stop = new AbortController();
  signal?.addEventListener("abort", () => stop.abort(), { signal: stop.signal });
  let [deadline, timer] = [Infinity, 0];
  /** @param {number} more */
  const allow = (more) => {
    deadline = Math.min(deadline + more, performance.now() + PATIENCE_MS);
    clearTimeout(timer);
    timer = setTimeout(() => stop.abort(), deadline - performance.now());
  };
  try {
    allow(0);
    const response = await fetch(url, {
      method: body === undefined ? "GET" : "POST",
      body,
      headers: authorization ? { authorization } : {},
      credentials: "omit",
      referrerPolicy: "no-referrer",
      // An untrusted server does not get to point its reader at other hosts.
      redirect: "error",
      signal: stop.signal,
    });
    const { status, headers } = response;
    const bytes = await read(response, status === 200 ? limit : MAX_MESSAGE_BYTES, allow);
    if (status !== 200) {
      const words = new TextDecoder().decode(bytes.subarray(0, MAX_MESSAGE_BYTES));
      const kind = status === 401 || status === 403 ? "refused" : "failed";
      throw new SwornError({ kind, message: `${oneLine(words)} (HTTP ${status})` });
    } else if (bytes.length > limit) {
      throw new SwornError({ kind: "rejected", message: `the reply is over ${limit} bytes` });
    }
    return { bytes, behind: headers.get("sworn-behind") };
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof SwornError) throw error;
    const why = stop.signal.aborted ? "it is too slow" : error;
    throw new SwornError({ kind: "failed", message: `cannot be reached: ${why}` });
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}

/**
 * A body, up to the chunk that takes it past `limit`.
 *
 * @param {Response} response
 * @param {number} limit
 * @param {(milliseconds: number) => void} allow
 */
async function read({ body }, limit, allow) {
  const [reader, chunks] = [body?.getReader(), /** @type {Uint8Array[]} */ ([])];
  let length = 0;
  for (let chunk; length <= limit && (chunk = (await reader?.read())?.value);) {
    chunks.push(chunk);
    length += chunk.length;
    allow(chunk.length * BYTE_MS);
  }
  const bytes = new Uint8Array(length);
  chunks.reduce((start, chunk) => (bytes.set(chunk, start), start + chunk.length), 0);
  return bytes;
}

/**
 * A server's own words, so that they cannot pass for a verdict.
 *
 * @param {string} text
 */
function oneLine(text) {
  return text.trim().replace(/\p{Cc}/gu, " ");
}
