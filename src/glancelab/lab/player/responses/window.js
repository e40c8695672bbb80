// An unblurred aperture that follows the pointer over a blurred image. It does not measure gaze.
// The response is JSON [[seconds, x, y], ...], in fractions of the image, sampled at about 60 Hz.
/** @import { Box, Point, ResponseHandler } from "../types.js" */
import { createElement } from "../dom.js";
import { getLayer } from "../screen.js";

const MIN_SAMPLE_INTERVAL_SECONDS = 0.015;
// As a fraction of the image's width.
const KEY_STEP = 0.04;
/** @type {Record<string, Point>} */
const KEY_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** @type {Point | null} In canvas pixels. */
let pointerPosition = null;
/** @param {PointerEvent} event */
function recordPointerPosition(event) {
  pointerPosition = [event.clientX * devicePixelRatio, event.clientY * devicePixelRatio];
}
addEventListener("pointermove", recordPointerPosition);
addEventListener("pointerdown", recordPointerPosition);

/**
 * Moves the aperture within `box` if `key` is an arrow key. It starts at the centre.
 * @param {Box} box
 * @param {string} key
 */
function moveByKey({ left, top, width, height }, key) {
  if (!(key in KEY_DIRECTIONS)) return;
  const [stepX, stepY] = KEY_DIRECTIONS[key].map((sign) => sign * KEY_STEP * width);
  const [x, y] = pointerPosition ?? [left + width / 2, top + height / 2];
  pointerPosition = [
    Math.min(Math.max(x + stepX, left), left + width),
    Math.min(Math.max(y + stepY, top), top + height),
  ];
}

/** @type {ResponseHandler} */
export function collectPointerPath(
  question,
  { panel, screen, layers, getVisibleLayers, openTime, signal },
) {
  const target = getLayer(layers, question.target);
  const { box, bitmap } = target;
  /** @type {number[][]} */
  const samples = [];
  addEventListener("keydown", (event) => moveByKey(box, event.key), { signal });
  panel.replaceChildren(createElement("p", {}, question.prompt));
  return {
    getPartialResponse: () => JSON.stringify(samples),
    drawOverlay(now) {
      if (!pointerPosition || !bitmap || !getVisibleLayers().includes(target)) return;
      const [x, y] = pointerPosition;
      const seconds = (now - openTime) / 1000;
      const previousSeconds = samples.at(-1)?.[0] ?? -Infinity;
      if (seconds - previousSeconds > MIN_SAMPLE_INTERVAL_SECONDS) {
        const sample = [seconds, (x - box.left) / box.width, (y - box.top) / box.height];
        samples.push(sample.map((value) => Number(value.toFixed(4))));
      }
      const { context } = screen;
      context.save();
      context.beginPath();
      context.arc(x, y, question.radius * box.width, 0, 2 * Math.PI);
      context.clip();
      context.drawImage(bitmap, box.left, box.top);
      context.restore();
    },
  };
}
