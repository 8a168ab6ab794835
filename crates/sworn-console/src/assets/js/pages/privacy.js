// The privacy page, which leads to the policy, the subjects and the audit trail.

import { el, heading } from "../dom.js";
import { capitalised } from "../format.js";
import { auditTab } from "./audit.js";
import { policyTab } from "./policy.js";
import { subjectTab } from "./subject.js";

/** @type {[string, (visit: import("../shell.js").Visit) => HTMLElement][]} */
const TABS = [
  ["policy", policyTab],
  ["subjects", subjectTab],
  ["audit", auditTab],
];

/** @type {import("../shell.js").Page} */
export function privacyPage(visit) {
  const tabs = TABS.filter(([name]) => visit.identity.may_govern || name === "audit");
  const [chosen, tab] = tabs.find(([name]) => name === visit.part) ?? tabs[0];
  const links = tabs.map(([name]) =>
    el(
      "a",
      { href: `#/privacy/${name}`, "aria-current": name === chosen && "page" },
      capitalised(name),
    ),
  );
  return [
    heading("Privacy", "What rows may be used for, who agreed, and who has read them."),
    el("nav", { class: "tabs", "aria-label": "Privacy" }, links),
    tab(visit),
  ];
}
