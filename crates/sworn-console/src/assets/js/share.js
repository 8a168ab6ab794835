// Making a link that opens some cards in anyone's browser.

import { Problem, call } from "./api.js";
import { copyable } from "./command.js";
import { openDialog } from "./dialog.js";
import { actionButton, el, fill } from "./dom.js";
import { capitalised } from "./format.js";
import { trouble } from "./notice.js";

/**
 * @param {() => object} sharing What is on show when it is pressed: queries and a title, or a campaign.
 * @param {string} [label]
 */
export function shareButton(sharing, label = "Share…") {
  return actionButton(
    { title: "A link that verifies this on any phone" },
    () => share(sharing()),
    label,
  );
}

/**
 * The queries of the cards in `node`, each under its heading.
 *
 * @param {HTMLElement} node
 */
export function queriesIn(node) {
  const cards = [...node.querySelectorAll("[data-sql]")];
  return cards.map(
    (card) => `-- ${card.ariaLabel?.replace(/\s+/g, " ")}\n${card.getAttribute("data-sql")}`,
  );
}

/** @param {object} sharing */
async function share(sharing) {
  const body = el("div", { class: "stack" });
  /** @param {boolean} may_grant */
  const ask = async (may_grant) => {
    try {
      const { link, embed, user, notices } = await call("share", { ...sharing, may_grant });
      const revoke = () =>
        call("revoke", { user }).then(
          () => fill(body, el("p", {}, "The link is revoked.")),
          (error) => body.append(trouble(Problem.from(error))),
        );
      fill(
        body,
        notices.map((/** @type {string} */ text) =>
          el("p", { class: "caution" }, `${capitalised(text)}.`),
        ),
        link
          ? copyable(link)
          : actionButton({ class: "primary" }, () => ask(true), "Make the link"),
        embed && [el("p", {}, "To show it live on any page:"), copyable(embed)],
        user && actionButton({}, revoke, "Revoke it"),
      );
    } catch (error) {
      fill(body, trouble(Problem.from(error)));
    }
  };
  await ask(false);
  openDialog("Share", body);
}
