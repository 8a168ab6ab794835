// Where the page starts: it signs in, and then hands over to the shell.

import { Problem, call } from "./api.js";
import { el, fill } from "./dom.js";
import { loginPage } from "./login.js";
import { trouble } from "./notice.js";
import { isSignedIn, signIn } from "./session.js";
import { openShell } from "./shell.js";
import { applyTheme } from "./theme.js";

const LINK = "#secret=";

/** @param {unknown} error */
function fail(error) {
  fill(document.body, el("main", { class: "login" }, trouble(Problem.from(error))));
}

async function start() {
  const secret = location.hash.startsWith(LINK) ? location.hash.slice(LINK.length) : null;
  if (secret !== null) history.replaceState(null, "", location.pathname);
  /** @type {import("./login.js").Auth} */
  const auth = await call("auth");
  let complaint = "";
  // A link never signs in with a token, so that nobody learns to put one in a link.
  if (secret !== null && auth.takes === "secret") {
    await signIn(secret).catch((error) => (complaint = Problem.from(error).message));
  }
  const enter = async () => openShell(await call("whoami"), auth.demo);
  if (isSignedIn()) return enter();
  fill(
    document.body,
    loginPage(auth, complaint, () => enter().catch(fail)),
  );
  document.querySelector("input")?.focus();
}

// Pasting a link into a tab that has the console open loads nothing by itself.
addEventListener("hashchange", (event) => {
  if (!location.hash.startsWith(LINK)) return;
  event.stopImmediatePropagation();
  location.reload();
});
applyTheme();
start().catch(fail);
