// ESLint for all JavaScript in the repository. scripts/lint runs it and sets NODE_PATH to the test tools.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const globals = require("globals");

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  require("@eslint/js").configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["src/web/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-console": "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property, message: "Use h()." }))],
    },
  },
  { ignores: ["src/web/**"], languageOptions: { globals: globals.node } },
  // Functions that are handed to the browser run there.
  { files: ["tests/clients/browser/**"], languageOptions: { globals: globals.browser } },
];
