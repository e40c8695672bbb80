// A choice among options, by key or button. The response is the option's index.
/** @import { Controls, ResponseHandler } from "../types.js" */
import { translate } from "../catalog.js";
import { createElement } from "../dom.js";
import { addKeyListener, findKeyIndex, isTouchOnly } from "../input.js";
import { getLayer } from "../screen.js";

const MAX_LARGE_OPTION_COUNT = 4;
/** @type {Record<string, string>} */
const KEY_SYMBOLS = { arrowleft: "←", arrowright: "→", arrowup: "↑", arrowdown: "↓", enter: "↵" };

/** @param {string} key */
export function formatKey(key) {
  return key === "space" ? translate("player.space_key") : (KEY_SYMBOLS[key] ?? key.toUpperCase());
}

/**
 * Returns the prompt, with a hint where the keys are not evident from the buttons.
 * @param {Controls} question
 */
export function createPrompt({ kind, prompt }) {
  const hasHint = kind === "cuts" && !isTouchOnly();
  const hint = hasHint && createElement("small", {}, translate("player.cut_keys"));
  return createElement("p", {}, prompt, hint);
}

/**
 * @param {Controls} question
 * @param {number} index
 */
export function createOptionButton({ keys, labels, colours }, index) {
  const keyHint = keys[index] && !isTouchOnly() && createElement("kbd", {}, formatKey(keys[index]));
  const className = labels.length > MAX_LARGE_OPTION_COUNT ? "option compact" : "option";
  const button = createElement("button", { type: "button", className }, labels[index], keyHint);
  if (colours[index]) {
    const swatch = createElement("span", { className: "swatch" });
    swatch.style.background = colours[index];
    button.prepend(swatch);
  }
  return button;
}

/** @type {ResponseHandler} */
export function collectChoice(question, { panel, screen, layers, submitResponse, signal }) {
  const buttons = question.labels.map((_, index) => {
    const button = createOptionButton(question, index);
    button.onpointerdown = (event) => {
      if (event.button === 0) submitResponse(String(index), event.timeStamp);
    };
    button.onclick = (event) => {
      // A click without a pointer comes from a screen reader, or from Enter on a focused button.
      if (event.detail === 0) submitResponse(String(index), event.timeStamp);
    };
    return button;
  });
  addKeyListener((event) => {
    const index = findKeyIndex(question.keys, event);
    if (index >= 0) submitResponse(String(index), event.timeStamp);
  }, signal);
  const boxes = (question.option_layers ?? []).map((name) => getLayer(layers, name).box);
  /** @param {PointerEvent} event */
  const selectLayer = (event) => {
    const x = event.clientX * devicePixelRatio;
    const y = event.clientY * devicePixelRatio;
    const index = boxes.findIndex(
      ({ left, top, width, height }) =>
        x >= left && x < left + width && y >= top && y < top + height,
    );
    if (index >= 0) submitResponse(String(index), event.timeStamp);
  };
  screen.canvas.addEventListener("pointerdown", selectLayer, { signal });
  const options = createElement("div", { className: "options" }, ...buttons);
  panel.replaceChildren(createPrompt(question), options);
  return {};
}
