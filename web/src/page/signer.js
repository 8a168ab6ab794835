// Who signed the figures, and who served the page that checks them.

import { keyOf } from "../client.js";
import { el } from "./console.js";

/** Where this page came from, which is all that its visitor has to trust. */
export const HOST = location.host || "a file on this device";

/** The key of the publisher that serves this page, if one does. */
export async function hostsKey() {
  const [, publisher] = /^(https?:.*)\/share\/$/.exec(location.origin + location.pathname) ?? [];
  return publisher && keyOf(publisher);
}

/**
 * Anyone can make a key and a link, so a signer is named only if its own server claims the key.
 *
 * @param {import("../client.js").Client} client
 * @param {string} key
 */
export async function signer(client, key) {
  const [url, own] = await Promise.all([client.publisher(), hostsKey()]);
  // A path is part of the name, as a host may let anyone put files under one.
  const name = url && new URL(url).href.replace(/^https?:\/\/|\/$/g, "");
  const isHosts = own === key.trim();
  return [
    name || isHosts
      ? el("p", {}, "Signed by ", el("b", {}, name || HOST))
      : el(
          "p",
          { class: "caveat" },
          "This page could not confirm who signed these figures. Ask the publisher whether this key is theirs: ",
          el("code", {}, key),
        ),
    own &&
      !isHosts &&
      el("p", { class: "caveat" }, `They are not signed by ${HOST}, which only serves this page.`),
  ];
}
