// Runs before a page's own scripts, so that a test can see its calls and its charts, and spoil a call.

/** Each call's name and body, and whether its reply has come. */
const calls = [];
/** By a call's name, what to do once in its place. It is given the real one. */
window.faults = {};
/** How many calls of one name, with this text in them, have had their replies. */
window.answered = (name, text = "") =>
  calls.filter((call) => call.name === name && call.body.includes(text) && call.isDone).length;

const send = fetch;
window.fetch = (url, options) => {
  const call = { name: String(url).replace("api/", ""), body: options?.body ?? "", isDone: false };
  const fault = faults[call.name] ?? ((real) => real());
  delete faults[call.name];
  calls.push(call);
  return fault(() => send(url, options)).then((reply) => ((call.isDone = true), reply));
};

addEventListener("DOMContentLoaded", () => {
  if (!window.uPlot) return;
  const construct = (Plot, terms) => (window.plot = new Plot(...terms));
  window.uPlot = new Proxy(uPlot, { construct });
});
/** The newest chart's series by name, with `-` where a line goes on past a place. */
window.lines = () =>
  Object.fromEntries(
    plot.series.slice(1).map(({ label }, place) => {
      const values = plot.data[place + 1].map((y) => (y === undefined ? "-" : String(y)));
      return [label, values.join(" ")];
    }),
  );
