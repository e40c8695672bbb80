// Keyboard, mouse and touch input that is independent of any one screen.

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_RADIUS_PX = 24;
const DOUBLE_KEY_PRESS_MS = 300;

/** @typedef {KeyboardEvent | PointerEvent} Press */
/** @type {Press | null} */
let latestPress = null;
/** @type {number | null} When `latestPress` closed a screen, if it did. */
let consumedTime = null;
/** @type {Set<string | number>} The codes of held keys, and the ids of held pointers. */
const heldInputs = new Set();

export function isTouchOnly() {
  return matchMedia("(pointer: coarse)").matches && !matchMedia("(any-pointer: fine)").matches;
}

/** Marks the latest press as used, so that its repetition does not act on the next screen. */
export function consumePress() {
  consumedTime = performance.now();
}

/** Returns whether the space bar or a pointer button is down. */
export function isHolding() {
  return [...heldInputs].some((input) => input === "Space" || typeof input === "number");
}

/**
 * Returns the key's code or the pointer's id, which a press and its release share.
 * @param {Press} event
 */
export function getInputId(event) {
  return "code" in event ? event.code : event.pointerId;
}

/** @param {Press} event */
function isRepeatedPress(event) {
  if (consumedTime === null || !latestPress) return false;
  const elapsedMs = event.timeStamp - consumedTime;
  if ("code" in event) {
    const isSameKey = event.code === getInputId(latestPress);
    return isSameKey && (event.repeat || elapsedMs < DOUBLE_KEY_PRESS_MS);
  }
  if ("code" in latestPress) return false;
  const distance = Math.hypot(event.x - latestPress.x, event.y - latestPress.y);
  return distance < DOUBLE_CLICK_RADIUS_PX && elapsedMs < DOUBLE_CLICK_MS;
}

/** @param {Event} event */
function discardEvent(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Press} event */
function filterPress(event) {
  heldInputs.add(getInputId(event));
  if (isRepeatedPress(event)) return discardEvent(event);
  if ("repeat" in event && event.repeat) return;
  latestPress = event;
  consumedTime = null;
}

/** @param {MouseEvent} event A click, which follows a press that may have been consumed. */
function filterClick(event) {
  const isRecent = consumedTime !== null && event.timeStamp - consumedTime < 2 * DOUBLE_CLICK_MS;
  if (isRecent && event.detail > 0) discardEvent(event);
}

/** @param {Press} event */
function recordRelease(event) {
  heldInputs.delete(getInputId(event));
}

// These capture, so that they precede every other listener.
addEventListener("keydown", filterPress, true);
addEventListener("pointerdown", filterPress, true);
addEventListener("click", filterClick, true);
addEventListener("keyup", recordRelease, true);
addEventListener("pointerup", recordRelease, true);
addEventListener("pointercancel", recordRelease, true);
addEventListener("blur", () => heldInputs.clear());

/**
 * Calls `handler` for each key press, ignoring auto-repeat and shortcuts, until `signal` aborts.
 * @param {(event: KeyboardEvent) => void} handler
 * @param {AbortSignal} signal
 */
export function addKeyListener(handler, signal) {
  /** @param {KeyboardEvent} event */
  const listener = (event) => {
    if (!event.repeat && !event.ctrlKey && !event.metaKey && !event.altKey) handler(event);
  };
  addEventListener("keydown", listener, { signal });
}

/**
 * Calls `handler` for each press of the space bar or a pointer, until `signal` aborts.
 * @param {(event: Press) => void} handler
 * @param {AbortSignal} signal
 */
export function addPressListener(handler, signal) {
  addKeyListener((event) => event.code === "Space" && handler(event), signal);
  addEventListener("pointerdown", (event) => event.button === 0 && handler(event), { signal });
}

/**
 * Calls `handler` for each release of a key or a pointer, until `signal` aborts.
 * @param {(event: Press) => void} handler
 * @param {AbortSignal} signal
 */
export function addReleaseListener(handler, signal) {
  addEventListener("keyup", handler, { signal });
  addEventListener("pointerup", handler, { signal });
}

/**
 * Returns the index in `keys` of the pressed key, or -1. The typed character takes precedence.
 * If it is not a Latin letter, the key's position on a US keyboard counts too, which covers other
 * scripts, input methods, and layouts that need Shift for digits.
 * @param {string[]} keys In lower case.
 * @param {KeyboardEvent} event
 */
export function findKeyIndex(keys, { key, code }) {
  const index = keys.indexOf(code === "Space" ? "space" : key.toLowerCase());
  const usCharacter = /^(?:Key|Digit|Numpad)(\w)$/.exec(code)?.[1];
  if (index >= 0 || !usCharacter || /^[a-z]$/i.test(key)) return index;
  return keys.indexOf(usCharacter.toLowerCase());
}
