// The recommended rules, and a ban on every way of making markup or code from a string.

import js from "@eslint/js";
import globals from "globals";

const SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc", "write"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": ["error", ...SINKS.map((property) => ({ property }))],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["web/src/**"],
    languageOptions: {
      globals: { SWORN_STYLE: "readonly", SWORN_WASM: "readonly", SWORN_WORKER: "readonly" },
    },
  },
  { files: ["web/*.js", "web/test/**", "bench/**"], languageOptions: { globals: globals.node } },
];
