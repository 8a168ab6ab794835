// Following a continuous query through whichever server is sound.

import { values } from "./answer.js";
import { SwornError, blamed, gravest } from "./error.js";
import { MAX_PROOF_BYTES } from "./transport.js";
import { call } from "./verifier.js";

/**
 * @typedef {import("./answer.js").Table & import("./protocol.js").Change & { deleted: import("./answer.js").Value[][] }} Update
 */

/**
 * @typedef {object} WatchOptions
 * @property {boolean} [fromStart] Begin with the first window that has rows, and not the last to have closed.
 * @property {AbortSignal} [signal]
 * @property {(warning: string) => void} [onWarning] What it is given may quote servers.
 */

/**
 * @typedef {object} Reader
 * @property {import("./server.js").Server[]} servers
 * @property {import("./protocol.js").Trust & { maxAge: number }} trust
 * @property {import("./memory.js").Memory} memory
 */

/** The least time between two steps that bring nothing. */
const PAUSE_MS = 250;
/** Another server is tried once the states from this one are this old. */
const LAG_MS = 5000;
let watches = 0;

/**
 * @param {Reader} reader
 * @param {string} sql
 * @param {WatchOptions} options
 * @returns {AsyncGenerator<Update, void>}
 */
export async function* follow({ servers, trust, memory }, sql, options) {
  const { fromStart = false, signal, onWarning = () => {} } = options;
  const watch = watches++;
  const opened = await call("open", { watch, trust, sql, fromStart });
  const { streams } = opened;
  let [request, saved, turn] = [opened.request, memory.recall(streams), 0];
  /** @type {number | undefined} */
  let asOf;
  /** Why each server last failed, unless it has answered since. @type {Map<number, SwornError>} */
  const failures = new Map();

  /** @param {import("./server.js").Server} server */
  const stepAt = async (server) => {
    const path = `/v1/watch?${new URLSearchParams({ sql, step: request })}`;
    const { bytes } = await server.read(streams, path, { limit: MAX_PROOF_BYTES, signal });
    const seen = asOf === undefined ? Object.values(saved).flat() : [];
    return server.check({ streams, seen, signal }, (known) =>
      call("step", { watch, known }, bytes),
    );
  };

  const stepSomewhere = async () => {
    for (;;) {
      for (let left = servers.length; left > 0; left--, turn = (turn + 1) % servers.length) {
        if (isLasting(failures.get(turn))) continue;
        try {
          const step = await stepAt(servers[turn]);
          failures.delete(turn);
          return step;
        } catch (thrown) {
          const error = blamed(thrown, servers[turn].url);
          if (failures.get(turn)?.kind !== error.kind) onWarning(error.message);
          failures.set(turn, error);
        }
      }
      const errors = [...failures.values()];
      if (asOf === undefined || errors.every(isLasting)) throw gravest(errors);
      if (Date.now() - asOf > trust.maxAge * 1000) {
        const message = `no server has had a fresh answer for ${trust.maxAge} s`;
        throw gravest([...errors, new SwornError({ kind: "stale", message })]);
      }
      await pause();
    }
  };

  try {
    for (;;) {
      const step = await stepSomewhere();
      [request, asOf] = [step.request, Date.parse(step.asOf)];
      [...step.warnings, ...memory.advance(saved, step.heads)].forEach((it) => onWarning(it));
      saved = step.heads;
      if (Date.now() - asOf > LAG_MS) turn = (turn + 1) % servers.length;
      for (const { rows, deleted, ...update } of step.updates) {
        const { columns } = update;
        signal?.throwIfAborted();
        yield { ...update, rows: values(columns, rows), deleted: values(columns, deleted) };
      }
      // A server that does not wait must not keep the reader spinning.
      if (step.isIdle) await pause();
    }
  } finally {
    await call("close", { watch });
  }
}

/**
 * Whether a server that failed so is not worth asking again.
 *
 * @param {SwornError} [error]
 */
function isLasting(error) {
  return (error?.kind === "rejected" || error?.kind === "refused") && !error.isPassing;
}

function pause() {
  return new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
}
