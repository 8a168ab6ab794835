// The worker that runs the verifier, so that a long proof does not hold up the page.

import xz from "xz-decompress";

import { fromBase64 } from "./bytes.js";

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => number} buffer
 * @property {(length: number) => number} serve
 */

/** @type {MessagePort} */
const port = globalThis.process?.getBuiltinModule?.("node:worker_threads").parentPort ?? self;
/** @type {Promise<WebAssembly.Module> | undefined} */
let module;
/** @type {Exports | undefined} */
let running;

async function compile() {
  const packed = new Blob([fromBase64(SWORN_WASM)]).stream();
  return WebAssembly.compile(await new Response(new xz.XzReadableStream(packed)).arrayBuffer());
}

/**
 * @param {Exports} exports
 * @param {object} request
 * @param {Uint8Array} bytes
 */
function serve({ memory, buffer, serve }, request, bytes) {
  /** @param {number} length */
  const view = (length) => {
    // The call may grow the memory, so it comes first.
    const start = buffer(length) >>> 0;
    return new Uint8Array(memory.buffer, start, length);
  };
  const text = new TextEncoder().encode(JSON.stringify(request));
  const input = view(text.length + bytes.length);
  input.set(text);
  input.set(bytes, text.length);
  return new TextDecoder().decode(view(serve(text.length) >>> 0));
}

port.onmessage = async ({ data: { id, request, bytes } }) => {
  try {
    const compiled = await (module ??= compile());
    running ??= /** @type {Exports} */ (new WebAssembly.Instance(compiled).exports);
    port.postMessage({ id, reply: serve(running, request, bytes) });
  } catch (error) {
    // It ran out of memory or of stack, and nothing that it holds can be relied on.
    running = undefined;
    const message = `the verifier could not finish on this device (${error})`;
    port.postMessage({ id, reply: JSON.stringify({ Err: { kind: "failed", message } }) });
  }
};
