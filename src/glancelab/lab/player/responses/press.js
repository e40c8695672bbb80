// Go/no-go: a press before the timeout is the first option, and no press is the second.
/** @import { ResponseHandler } from "../types.js" */
import { createElement } from "../dom.js";
import { addKeyListener, findKeyIndex } from "../input.js";

const PRESSED_RESPONSE = "0";
const WITHHELD_RESPONSE = "1";

/** @type {ResponseHandler} */
export function collectPress(question, { panel, submitResponse, signal }) {
  /** @param {Event} event */
  const submitPress = (event) => submitResponse(PRESSED_RESPONSE, event.timeStamp);
  // No button is drawn, since its onset would compete with the stimulus for attention.
  addEventListener("pointerdown", submitPress, { signal });
  addKeyListener((event) => {
    if (findKeyIndex(question.keys, event) === 0) submitPress(event);
  }, signal);
  panel.replaceChildren(question.prompt ? createElement("p", {}, question.prompt) : "");
  return { getPartialResponse: () => WITHHELD_RESPONSE };
}
