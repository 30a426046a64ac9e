// Builds elements. Text only ever becomes a text node, so no name or value can turn into markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Swaps a region's content for a newer one, unless it reads the same. Focus and scrolling stay where they were.
 * @param {HTMLElement} region
 * @param {Child[]} children
 */
export function update(region, children) {
  const fresh = html("div", {}, children);
  if (fresh.textContent === region.textContent) return;
  const focusable = () => [...region.querySelectorAll("a, button, [tabindex]")];
  const focused = focusable().findIndex((it) => it === document.activeElement);
  const scrolled = [...region.querySelectorAll(".scroll")].map((it) => it.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".scroll").forEach((it, index) => it.scrollTo(scrolled[index] ?? 0, 0));
  const again = focusable()[focused];
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}
