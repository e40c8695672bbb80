// DOM utilities. Text enters a page only as text nodes, never as HTML.
import { consumePress } from "./input.js";

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * Creates an element. Children that are false, null or undefined are omitted.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children) {
    if (child !== null && child !== undefined && child !== false) {
      element.append(typeof child === "number" ? String(child) : child);
    }
  }
  return element;
}

/** @param {string} text Paragraphs separated by blank lines. */
export function createParagraphs(text) {
  return text.split(/\n\s*\n/).map((paragraph) => createElement("p", {}, paragraph.trim()));
}

/**
 * Creates a button. The second click of a double click acts neither on it nor on its successor.
 * @param {string} label
 * @param {(event: MouseEvent) => void} handler
 */
export function createButton(label, handler, className = "") {
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.detail > 1) return;
    consumePress();
    handler(event);
  };
  return createElement("button", { onclick, className, type: "button" }, label);
}

/**
 * Makes Tab cycle through the controls in `container`, rather than leave the page.
 * @param {HTMLElement} container
 * @param {AbortSignal} signal
 */
export function trapFocus(container, signal) {
  /** @param {KeyboardEvent} event */
  const moveFocus = (event) => {
    if (event.key !== "Tab") return;
    event.preventDefault();
    /** @type {NodeListOf<HTMLElement>} */
    const nodes = container.querySelectorAll("button:enabled, textarea");
    const controls = event.shiftKey ? [...nodes].reverse() : [...nodes];
    const index = controls.findIndex((control) => control.matches(":focus"));
    controls[(index + 1) % controls.length]?.focus();
  };
  addEventListener("keydown", moveFocus, { signal });
}

/**
 * @param {string} fileName
 * @param {string} json
 */
export function downloadJson(fileName, json) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  createElement("a", { href, download: fileName }).click();
}
