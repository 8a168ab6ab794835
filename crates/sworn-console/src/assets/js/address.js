// The address, which holds a page's state: `#/page/part?name=value`.

export function place() {
  const [path, ...rest] = location.hash.split("?");
  const [, page, part = ""] = path.split("/");
  return { path, page, part, state: new URLSearchParams(rest.join("?")) };
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} state Empty values are left out.
 */
export function addressOf(path, state) {
  const pairs = Object.entries(state).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return pairs.length === 0 ? path : `${path}?${new URLSearchParams(pairs)}`;
}

/**
 * Puts in the address a change that the open page has made to itself.
 *
 * @param {Record<string, string | undefined>} changes
 * @param {{ isStep?: boolean }} [options] Whether Back undoes it.
 */
export function note(changes, { isStep } = {}) {
  const { path, state } = place();
  const wanted = addressOf(path, { ...Object.fromEntries(state), ...changes });
  if (wanted !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", wanted);
  dispatchEvent(new Event("addresschange"));
}
