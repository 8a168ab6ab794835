// The page that opens a link: some answers, who signed them, and what that means.

import { Client } from "../client.js";
import { SwornError } from "../error.js";
import { el, fill } from "./console.js";
import { settings } from "./link.js";
import { Panel } from "./panel.js";
import { savedProofs } from "./saved.js";
import { HOST, hostsKey, signer } from "./signer.js";
import { plain } from "./words.js";

const SECONDS = 10;
/** `sworn share` has the same limit. */
const MAX_QUERIES = 32;

/** @param {AbortSignal} signal */
function open(signal) {
  const link = new URLSearchParams(location.hash.slice(1));
  const { servers, ...options } = settings((name) => link.get(name));
  const queries = link.getAll("sql");
  const title = plain(link.get("title") ?? "") || (link.size ? "Shared figures" : "Sworn");
  const signed = el("div", { id: "signer", class: "stack" });
  const saved = savedProofs(options, signal);

  /** @type {Client | undefined} */
  let client;
  const connect = () => {
    if (queries.length > MAX_QUERIES) {
      throw new SwornError({
        kind: "invalid",
        message: `a link has at most ${MAX_QUERIES} queries`,
      });
    } else if (!client) {
      client = new Client(servers, { ...options, token: link.get("token") ?? undefined });
      signer(client, options.key).then((lines) => fill(signed, lines));
    }
    return client;
  };
  const asked = link.size > 0 && queries.length === 0 ? [""] : queries.slice(0, MAX_QUERIES);
  const panels = asked.map((sql) => {
    const host = el("div", { class: "answer" });
    new Panel(host, { signal }).keep(connect, sql, { seconds: SECONDS, signal });
    return host;
  });
  if (!options.key) hostsKey().then((key) => (saved.key.value ||= key ?? ""));

  document.title = title;
  fill(
    document.body,
    el("header", { class: "stack" }, el("h1", {}, title), signed),
    el("main", {}, panels),
    meaning(),
    saved.node,
  );
}

function meaning() {
  /** @type {(lead: string, rest: string) => HTMLElement} */
  const point = (lead, rest) => el("p", {}, el("b", {}, lead), ` ${rest}`);
  return el(
    "section",
    { id: "meaning", class: "stack" },
    el("h2", {}, "What “Verified” means"),
    point(
      "Nobody changed the figures on the way.",
      "This device worked them out from records that the publisher signed, and checked that none was added, altered or left out.",
    ),
    point(
      "It does not mean that the records are true.",
      "The publisher could have signed wrong ones. The headings and the questions were written by whoever made the link, so tap “Verified” to see what was really asked.",
    ),
    point(
      `This page comes from ${HOST}.`,
      "It does the checking, so you are trusting that source.",
    ),
  );
}

let life = new AbortController();
open(life.signal);
addEventListener("hashchange", () => {
  life.abort();
  open((life = new AbortController()).signal);
});
