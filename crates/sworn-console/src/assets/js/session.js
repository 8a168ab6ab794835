// Signing in and out. Each tab has a session of its own, and all of a browser's end together.

import { Problem, SESSION, call, forget } from "./api.js";
import { openDialog } from "./dialog.js";
import { el } from "./dom.js";

const BROWSER = "sworn.browser";
const PATIENCE_MS = 10_000;
const tabs = new BroadcastChannel("sworn.session");

export function isSignedIn() {
  return sessionStorage.getItem(SESSION) !== null;
}

/** @param {string} secret */
export async function signIn(secret) {
  const browser =
    localStorage.getItem(BROWSER) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  localStorage.setItem(BROWSER, browser);
  sessionStorage.setItem(SESSION, (await call("login", { secret, browser })).session);
}

export async function signOut() {
  document.querySelector("dialog")?.close();
  try {
    const browser = localStorage.getItem(BROWSER);
    await call("logout", { browser }, AbortSignal.timeout(PATIENCE_MS));
  } catch (error) {
    return admit(Problem.from(error));
  }
  tabs.postMessage("signed out");
  leave();
}

/** The address goes too, as it can hold a query. */
function leave() {
  history.replaceState(null, "", location.pathname);
  forget();
}

/** @param {Problem} problem */
function admit({ message }) {
  const dialog = openDialog(
    "You are still signed in",
    el("p", { role: "alert" }, `Signing out failed. ${message}`),
    el(
      "p",
      { class: "muted" },
      "The session ends by itself after 12 hours, or when that process stops.",
    ),
    el("button", { class: "primary", autofocus: true, click: signOut }, "Try again"),
  );
  dialog.classList.add("narrow");
}

tabs.addEventListener("message", () => isSignedIn() && leave());
// A tab that was out of sight may have missed its session's end. Any other failure is the page's to show.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && isSignedIn()) call("whoami").catch(() => {});
});
