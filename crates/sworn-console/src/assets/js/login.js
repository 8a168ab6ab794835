// The page that asks for a token or a console's secret.

import { Problem } from "./api.js";
import { el, fill } from "./dom.js";
import { capitalised } from "./format.js";
import { signIn } from "./session.js";

/** @typedef {{ takes: "token" | "secret", demo: boolean }} Auth */

const ADVICE = {
  token: [
    "You get that user's rights, and your reads are audited in its name. The owner makes a user with:",
    'sworn sql --data DIR "CREATE USER me SUPERUSER"',
  ],
  secret: ["The command that started this console printed a link. Open it, or paste it here."],
};

/**
 * @param {Auth} auth
 * @param {string} complaint Why the last attempt failed, if there was one.
 * @param {() => void} onSignedIn
 */
export function loginPage({ takes }, complaint, onSignedIn) {
  const [advice, command] = ADVICE[takes];
  const input = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const alert = el("p", { class: "complaint", role: "alert" }, capitalised(complaint));
  // A page is a secure context under TLS or on loopback.
  const insistence =
    !window.isSecureContext &&
    el(
      "label",
      {},
      el("input", { type: "checkbox", required: true }),
      `Send the ${takes} without TLS, though anyone on the way can read it`,
    );
  /** @param {SubmitEvent} event */
  const submit = (event) => {
    event.preventDefault();
    signIn(input.value.replace(/^.*#secret=/, "")).then(onSignedIn, (error) => {
      fill(alert, capitalised(Problem.from(error).message));
      input.select();
    });
  };
  return el(
    "main",
    { class: "login" },
    el(
      "form",
      { class: "card stack", submit },
      el("img", { src: "icon.svg", alt: "", width: 40, height: 40 }),
      el("h1", {}, "Sign in to Sworn"),
      el("label", {}, capitalised(takes), input),
      insistence,
      alert,
      el("button", { class: "primary" }, "Sign in"),
      el("p", { class: "muted" }, advice),
      command && el("pre", { class: "code" }, command),
    ),
  );
}
