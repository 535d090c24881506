// Builds elements. Strings always become text, never markup, which is what keeps a page safe.
/* exported data, el, svg, setChildren */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** The report: `PageData` in diff.rs or series.rs. */
const data = JSON.parse(document.getElementById("data").textContent);

/**
 * An HTML element. An attribute such as `onclick` adds a listener, and one that is null is left out.
 * A child is a node, a string, a number, a list of those, or null for none.
 */
function el(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

/** As `el`, for an SVG element. */
function svg(tag, attributes = {}, ...children) {
  return fillElement(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice("on".length), value);
    } else if (value !== null) {
      element.setAttribute(name, value);
    }
  }
  setChildren(element, ...children);
  return element;
}

/** Replaces what `element` holds with children such as `el` takes. */
function setChildren(element, ...children) {
  const present = children.flat().filter((child) => child !== null && child !== "");
  element.replaceChildren(...present);
}
