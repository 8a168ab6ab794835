// Why there is no answer.

import { fromBase64 } from "./bytes.js";

/** @typedef {import("./protocol.js").Failure} Failure */

/** Why there is no answer. Its message may quote a server, and is not verified. */
export class SwornError extends Error {
  name = "SwornError";

  /** @param {Failure} failure */
  constructor({ kind, message, isPassing = false, evidence, gaps = [] }) {
    super(message);
    /**
     * `rejected`: a proof failed its check. `stale`: the answer is too old. `refused`: policy
     * forbids it. `invalid`: the query or an option is wrong. `failed`: anything else.
     */
    this.kind = kind;
    /** If the publisher signed two histories, the bytes that `sworn verify --fork` checks. */
    this.evidence = evidence ? fromBase64(evidence) : undefined;
    /** Whether the same server may do better soon, whatever the kind. */
    this.isPassing = isPassing;
    /** The logs whose growth the server has not proved, each with two sizes. */
    this.gaps = gaps;
  }
}

/**
 * What was thrown, as the failure of the server at `url`. Anything else, such as an abort, goes on.
 *
 * @param {unknown} thrown
 * @param {string} url
 */
export function blamed(thrown, url) {
  if (!(thrown instanceof SwornError) || thrown.kind === "invalid") throw thrown;
  thrown.message = `${url}: ${thrown.message}`;
  return thrown;
}

/**
 * One error for the failures of several servers, of the kind that matters most.
 *
 * @param {SwornError[]} errors
 */
export function gravest(errors) {
  const kinds = /** @type {const} */ (["rejected", "stale", "refused"]);
  const kind = kinds.find((kind) => errors.some((error) => error.kind === kind)) ?? "failed";
  const error = new SwornError({ kind, message: errors.map((it) => it.message).join("\n") });
  error.evidence = errors.find((it) => it.evidence)?.evidence;
  return error;
}
