// Calls to the verifier, in the one worker that every client shares.

import { SwornError } from "./error.js";

/**
 * @typedef {import("./protocol.js").Calls} Calls
 * @typedef {Pick<Worker, "postMessage"> & { ref?: () => void, unref?: () => void }} Thread
 */

/** @type {Thread | undefined} */
let worker;
/** @type {Map<number, (reply: string) => void>} */
const waiting = new Map();
let calls = 0;

/**
 * @template {keyof Calls} Name
 * @param {Name} name
 * @param {Calls[Name][0]} fields
 * @param {Uint8Array} [bytes]
 * @returns {Promise<Calls[Name][1]>}
 */
export async function call(name, fields, bytes = new Uint8Array()) {
  const id = calls++;
  /** @type {string} */
  const reply = await new Promise((resolve) => {
    worker ??= start();
    worker.postMessage({ id, request: { [name]: fields }, bytes });
    waiting.set(id, resolve);
    worker.ref?.();
  });
  const { Ok, Err } = JSON.parse(reply);
  if (Err) throw new SwornError(Err);
  return Ok;
}

/** @returns {Thread} */
function start() {
  const script = SWORN_WORKER;
  const threads = globalThis.process?.getBuiltinModule?.("node:worker_threads");
  if (threads) {
    // The program's own flags, such as --input-type, are not for this script.
    const thread = new threads.Worker(script, { eval: true, execArgv: [] });
    return thread.on("message", take).on("error", stop);
  }
  const thread = new Worker(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
  thread.onmessage = ({ data }) => take(data);
  thread.onerror = stop;
  return thread;
}

/** @param {{ id: number, reply: string }} message */
function take({ id, reply }) {
  waiting.get(id)?.(reply);
  waiting.delete(id);
  // An idle worker does not keep Node from ending.
  if (waiting.size === 0) worker?.unref?.();
}

function stop() {
  const message = "the verifier cannot run here; it needs WebAssembly in a worker from a blob";
  const reply = JSON.stringify({ Err: { kind: "failed", message } });
  for (const id of waiting.keys()) take({ id, reply });
  worker = undefined;
}
