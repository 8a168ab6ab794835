// Ask a Sworn publisher, or a mirror that you do not trust, and get only verified answers.

import { Client } from "./client.js";

export { verify } from "./client.js";
export { SwornError } from "./error.js";
export { Client };

/**
 * @typedef {import("./client.js").Answer} Answer
 * @typedef {import("./protocol.js").Column} Column
 * @typedef {import("./watch.js").Update} Update
 * @typedef {import("./answer.js").Value} Value
 * @typedef {import("./protocol.js").Verdict} Verdict
 */

/**
 * A reader of the streams that `key` signs. It connects only when it is asked something.
 *
 * @param {string | URL | (string | URL)[]} servers Publishers or mirrors, which are tried in order.
 * @param {import("./client.js").Demands & import("./client.js").Settings} options
 */
export function connect(servers, options) {
  return new Client(servers, options);
}
