// The frame around the pages, and the way from one to another.

import { place } from "./address.js";
import { el, fill } from "./dom.js";
import { capitalised } from "./format.js";
import { icon } from "./icons.js";
import { audiencePage } from "./pages/audience.js";
import { healthPage } from "./pages/health.js";
import { privacyPage } from "./pages/privacy.js";
import { queryPage } from "./pages/query.js";
import { streamsPage } from "./pages/streams.js";
import { setQuota } from "./quota.js";
import { signOut } from "./session.js";
import { mirrorSwitch } from "./switch.js";
import { toggleTheme } from "./theme.js";
import { turns } from "./waiting.js";

/**
 * @typedef {object} Visit
 * @property {AbortSignal} signal Ends when the user leaves the page.
 * @property {string} part What follows the page's name in the address.
 * @property {URLSearchParams} state What follows that.
 * @property {Identity} identity
 * @property {boolean} isDemo
 *
 * @typedef {(visit: Visit) => import("./dom.js").Child[]} Page
 * @typedef {import("./api.js").Identity} Identity
 */

/** @type {[import("./icons.js").IconName, Page][]} */
const PAGES = [
  ["streams", streamsPage],
  ["query", queryPage],
  ["audience", audiencePage],
  ["privacy", privacyPage],
  ["health", healthPage],
];

/**
 * @param {Identity} identity
 * @param {boolean} isDemo
 */
export function openShell(identity, isDemo) {
  const main = el("main", { tabindex: -1 });
  const links = PAGES.map(([name]) => {
    const hidden = name === "privacy" && !identity.may_govern && !identity.may_audit;
    return el("a", { href: `#/${name}`, hidden }, icon(name), capitalised(name));
  });
  const skip = el("button", { class: "skip", click: () => main.focus() }, "Skip to the page");
  const content = el("div", { class: "content" }, isDemo && mirrorSwitch(), main);
  fill(document.body, el("div", { class: "shell" }, skip, sidebar(identity, links), content));

  setQuota(identity);

  const nextTurn = turns(new AbortController().signal);
  let open = 0;
  // The way back to a query leads to it as it was left.
  const remember = () => PAGES[open][0] === "query" && (links[open].href = location.hash);
  const visit = () => {
    const { page: wanted = isDemo ? "audience" : "", part, state } = place();
    open = Math.max(
      0,
      PAGES.findIndex(([name]) => name === wanted),
    );
    const [name, page] = PAGES[open];
    if (name !== place().page) history.replaceState(null, "", `#/${name}`);
    links.forEach((link, own) => (link.ariaCurrent = own === open ? "page" : null));
    document.title = `${capitalised(name)} · Sworn`;
    document.querySelector("dialog")?.close();
    remember();
    fill(main, page({ signal: nextTurn(), part, state, identity, isDemo }));
  };
  addEventListener("addresschange", remember);
  addEventListener("hashchange", () => {
    visit();
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  });
  visit();
}

/**
 * @param {Identity} identity
 * @param {HTMLElement[]} links
 */
function sidebar({ user, key, sources }, links) {
  /** @type {(symbol: import("./icons.js").IconName, title: string, click: () => void) => Node} */
  const tool = (symbol, title, click) =>
    el("button", { class: "quiet", title, "aria-label": title, click }, icon(symbol));
  return el(
    "aside",
    {},
    el(
      "div",
      { class: "brand" },
      el("img", { src: "icon.svg", alt: "", width: 26, height: 26 }),
      "Sworn",
    ),
    el("nav", { "aria-label": "Pages" }, links),
    el(
      "dl",
      { class: "identity" },
      el("dt", {}, user === null ? "Reading from" : "At the publisher, as"),
      (user === null ? sources : [user]).map((source) => el("dd", {}, source)),
      el("dt", {}, "Trusting the key"),
      el("dd", { title: key }, key.split("+", 2).join("+")),
    ),
    el(
      "div",
      { class: "tools" },
      tool("theme", "Light or dark", toggleTheme),
      tool("leave", "Sign out", signOut),
    ),
  );
}
