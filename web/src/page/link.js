// The settings in a link's fragment, or in an element's attributes. `sworn share` writes both.

/**
 * @param {(name: string) => string | null} get
 * @returns {{ servers: string[] } & import("../client.js").Demands & import("../client.js").Settings}
 */
export function settings(get) {
  /** @param {string} name */
  const list = (name) => get(name)?.split(/\s+/).filter(Boolean) ?? [];
  /** @param {string} name */
  const number = (name) => (get(name) === null ? undefined : Number(get(name)));
  return {
    servers: list("server"),
    key: get("key") ?? "",
    witnesses: list("witness"),
    quorum: number("quorum"),
    maxAge: number("max-age"),
  };
}

/**
 * A query without the comment on its first line, which is its heading.
 *
 * @param {string} sql
 */
export function headed(sql) {
  const [whole = "", heading = ""] = /^\s*--([^\r\n]*)\r?\n/.exec(sql) ?? [];
  return { heading: heading.trim(), question: sql.slice(whole.length) };
}
