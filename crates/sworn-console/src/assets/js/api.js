// Calls to the process that served the page, and the session that they carry.

import { learnQuota } from "./quota.js";

/**
 * @typedef {{ name: string, type: string, kind: "number" | "time" | "text" }} Column
 * @typedef {(string | null)[]} Row
 * @typedef {{ columns: Column[], rows: Row[] }} Rows
 *
 * @typedef {object} Verdict
 * @property {string} question
 * @property {string} signer
 * @property {string} key
 * @property {string} as_of
 * @property {string} size
 * @property {"publisher" | "reader"} checked_by
 * @property {boolean} is_incomplete
 * @property {boolean} is_partial
 * @property {boolean} is_as_counted Its streams hold just what edges counted.
 * @property {string | null} expired_before Rows before this time may have expired.
 * @property {boolean} is_estimate
 * @property {string[]} particulars
 * @property {string[]} warnings
 * @property {string | null} proof In base64, unless it is too large.
 *
 * @typedef {object} Answer
 * @property {Column[]} columns
 * @property {Row[]} rows The first of them.
 * @property {number} total
 * @property {Verdict | null} verdict Null if there was nothing to verify.
 * @property {import("./footprint.js").Footprint[]} footprints
 * @property {Record<string, number>} sizes Of each stream's logs, from which a watch goes on.
 *
 * @typedef {object} Stream
 * @property {string} name
 * @property {{ name: string, type: string, is_system: boolean }[]} columns
 * @property {string} time The name of its time column.
 * @property {number} partitions
 * @property {number} first_row The first that has not expired.
 * @property {boolean} is_view
 * @property {string | null} application The one whose edges fill it.
 * @property {string | null} retention
 *
 * @typedef {object} Identity
 * @property {string | null} user
 * @property {string} key
 * @property {string[]} sources
 * @property {number | null} max_queries
 * @property {boolean} may_govern
 * @property {boolean} may_audit
 */

export const SESSION = "sworn.session";

/** Why a call gave nothing. */
export class Problem extends Error {
  /**
   * @param {string} kind
   * @param {string} message
   * @param {{ stream?: string, near?: string[] }} [unlisted]
   */
  constructor(kind, message, { stream = "", near = [] } = {}) {
    super(message);
    this.kind = kind;
    this.stream = stream;
    this.near = near;
    /** @type {((name: string) => void) | undefined} Takes one of the near names instead. */
    this.mend = undefined;
  }

  /** @param {unknown} error */
  static from(error) {
    return error instanceof Problem ? error : new Problem("failed", String(error));
  }
}

/**
 * @param {string} name
 * @param {object} [request]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function call(name, request = {}, signal) {
  const headers = { "Sworn-Session": sessionStorage.getItem(SESSION) ?? "" };
  const body = JSON.stringify(request);
  const response = await fetch(`api/${name}`, { method: "POST", headers, body, signal }).catch(
    () => {
      throw new Problem("unreachable", "The process that serves this page does not answer.");
    },
  );
  if (response.headers.get("Content-Type") !== "application/json") {
    throw new Problem("failed", `${(await response.text()).trim()} (HTTP ${response.status})`);
  }
  const reply = await response.json();
  if (response.ok) return reply;
  if (response.status === 401 && headers["Sworn-Session"]) forget();
  if (reply.kind === "refused") learnQuota(reply.message);
  throw new Problem(reply.kind, reply.message, reply);
}

/**
 * @param {string} sql
 * @param {AbortSignal} signal
 * @param {boolean} [at_publisher] Whether it is about what no mirror holds.
 * @returns {Promise<Answer>}
 */
export function query(sql, signal, at_publisher) {
  return call("query", { sql, at_publisher }, signal);
}

/**
 * @param {AbortSignal} [signal]
 * @param {boolean} [at_publisher]
 * @returns {Promise<Stream[]>}
 */
export function streams(signal, at_publisher) {
  return call("streams", { at_publisher }, signal);
}

/** Reloads, so that nothing of the session stays on the screen or in memory. */
export function forget() {
  sessionStorage.clear();
  location.reload();
}
