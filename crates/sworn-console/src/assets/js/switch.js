// The demo's switch. It tells the mirror how to behave, and tells the verifier nothing.

import { Problem, call } from "./api.js";
import { el, fill } from "./dom.js";
import { wake } from "./live.js";

/** A little over the demo's greatest age, after which a frozen mirror's answers are stale. */
const STALE_MS = 6500;
const CONDUCTS = [
  ["honest", "Honest", "Queries go to a mirror that nobody trusts. Make it lie."],
  [
    "drop-row",
    "Drop a row",
    "The mirror cuts one row out of each proof, and keeps the publisher's signature.",
  ],
  [
    "inflate-sum",
    "Inflate a sum",
    "The mirror adds 1,000 to a figure in each proof, and keeps the publisher's signature.",
  ],
  [
    "freeze",
    "Freeze",
    "The mirror replays its last signed state. In 5 seconds its answers are stale.",
  ],
];

export function mirrorSwitch() {
  const story = el("p", { role: "status" });
  const inputs = CONDUCTS.map(([value]) =>
    el("input", { type: "radio", name: "conduct", value, change: () => move(value) }),
  );
  const labels = CONDUCTS.map(([, label], place) =>
    el("label", {}, inputs[place], el("span", {}, label)),
  );
  const node = el(
    "section",
    { class: "switch", "aria-label": "Demo" },
    el("b", { id: "switch-name" }, "Demo mirror"),
    el("div", { class: "segments", role: "radiogroup", "aria-labelledby": "switch-name" }, labels),
    story,
  );
  /** @param {{ conduct: string }} reply */
  const show = ({ conduct }) => {
    const place = CONDUCTS.findIndex(([value]) => value === conduct);
    inputs[place].checked = true;
    node.dataset.conduct = conduct;
    if (story.textContent !== CONDUCTS[place][2]) fill(story, CONDUCTS[place][2]);
  };
  /** @param {unknown} error */
  const fail = (error) => void fill(story, Problem.from(error).message);

  // Calls go one at a time, so that an older reply cannot undo a newer move.
  let last = Promise.resolve();
  /** @param {object} request */
  const ask = (request) => (last = last.then(() => call("demo", request).then(show, fail)));
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const askAgain = () => {
    wake();
    clearTimeout(timer);
    if (node.dataset.conduct === "freeze") timer = setTimeout(wake, STALE_MS);
  };
  const tabs = new BroadcastChannel("sworn.demo");
  /** @param {string} conduct */
  const move = async (conduct) => {
    await ask({ conduct });
    tabs.postMessage("moved");
    askAgain();
  };
  tabs.addEventListener("message", () => ask({}).then(askAgain));
  ask({});
  return node;
}
