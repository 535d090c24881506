export default {
  extends: "stylelint-config-recommended",
  // Rules are grouped by the part of the page that they style, and not by their specificity.
  rules: { "no-descending-specificity": null },
};
