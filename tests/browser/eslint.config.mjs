import js from "@eslint/js";
import globals from "globals";

// Names and metadata are untrusted, so the pages never turn a string into markup.
const MARKUP_PROPERTIES = [
  { property: "innerHTML" },
  { property: "outerHTML" },
  { property: "insertAdjacentHTML" },
];

export default [
  js.configs.recommended,
  { rules: { "no-restricted-properties": ["error", ...MARKUP_PROPERTIES] } },
  // The pages' scripts, which share one scope. Each lists what it takes from the others in a
  // `global` comment, and what it gives them in an `exported` comment.
  {
    files: ["**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
  },
  // The tests, which run in Node and send some functions to the browser.
  {
    files: ["**/*.mjs"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
