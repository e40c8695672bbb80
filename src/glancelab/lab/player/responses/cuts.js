// Straight cuts between points of an outline, by dragging or with the keyboard.
// The response is JSON [[x0, y0, x1, y1], ...], in fractions of the image.
/** @import { Point, ResponseHandler } from "../types.js" */
import { translate } from "../catalog.js";
import { createButton, createElement } from "../dom.js";
import { addKeyListener } from "../input.js";
import { getLayer } from "../screen.js";
import { createPrompt } from "./choice.js";

const MAX_CUT_COUNT = 50;
/** @type {Record<string, number>} The outline points by which each key moves the cursor. */
const CURSOR_STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowDown: -10, ArrowUp: 10 };

/** @type {ResponseHandler} */
export function collectCuts(question, { panel, screen, layers, submitResponse, signal }) {
  const { outline } = question;
  const { box } = getLayer(layers, question.target);
  /** @type {[start: Point, end: Point][]} */
  const cuts = [];
  /** @type {[start: Point, end: Point] | null} */
  let openCut = null;
  /** @type {number | null} The index in `outline` of the keyboard's cursor, once it has moved. */
  let cursorIndex = null;
  const encodeCuts = () => JSON.stringify(cuts.map((cut) => cut.flat()));

  /** @param {PointerEvent} event */
  const snapToOutline = (event) => {
    const x = (event.clientX * devicePixelRatio - box.left) / box.width;
    const y = (event.clientY * devicePixelRatio - box.top) / box.height;
    /** @param {Point} point */
    const computeDistance = (point) => Math.hypot(point[0] - x, point[1] - y);
    return outline.reduce((nearest, point) =>
      computeDistance(point) < computeDistance(nearest) ? point : nearest,
    );
  };
  /** @param {Point} point */
  const startCut = (point) => {
    openCut = [point, point];
  };
  /** @param {Point} point */
  const extendCut = (point) => {
    if (openCut) openCut[1] = point;
  };
  const endCut = () => {
    if (openCut && openCut[0] !== openCut[1] && cuts.length < MAX_CUT_COUNT) cuts.push(openCut);
    openCut = null;
  };
  const undoCut = () => {
    if (!openCut) cuts.pop();
    openCut = null;
  };
  /** @param {KeyboardEvent} event */
  const moveCursor = ({ key }) => {
    if (!(key in CURSOR_STEPS)) return;
    cursorIndex = ((cursorIndex ?? 0) + CURSOR_STEPS[key] + outline.length) % outline.length;
    extendCut(outline[cursorIndex]);
    // Otherwise a focused button would take the space bar.
    for (const button of panel.querySelectorAll("button")) button.blur();
  };
  /** @param {KeyboardEvent} event */
  const handleKey = (event) => {
    if (event.code !== "Space" || event.target instanceof HTMLButtonElement) return;
    if (openCut) endCut();
    else if (cursorIndex !== null) startCut(outline[cursorIndex]);
  };
  const options = { signal };
  screen.canvas.addEventListener("pointerdown", (event) => startCut(snapToOutline(event)), options);
  addEventListener(
    "pointermove",
    (event) => event.buttons && extendCut(snapToOutline(event)),
    options,
  );
  addEventListener("pointerup", endCut, options);
  addEventListener("keydown", moveCursor, options);
  addKeyListener(handleKey, signal);

  // Unlike other buttons, this one may be clicked in quick succession.
  const undoButton = createElement("button", { onclick: undoCut }, translate("player.undo"));
  const doneButton = createButton(
    translate("player.done"),
    (event) => submitResponse(encodeCuts(), event.timeStamp),
    "main",
  );
  panel.replaceChildren(
    createPrompt(question),
    createElement("div", { className: "options" }, undoButton, doneButton),
  );

  /**
   * @param {Point} point
   * @returns {Point} In canvas pixels.
   */
  const convertPoint = ([x, y]) => [box.left + x * box.width, box.top + y * box.height];
  return {
    getPartialResponse: encodeCuts,
    drawOverlay() {
      const { context } = screen;
      context.strokeStyle = "#e8590c";
      context.lineWidth = 3 * devicePixelRatio;
      context.lineCap = "round";
      context.beginPath();
      if (cursorIndex !== null) {
        context.arc(...convertPoint(outline[cursorIndex]), 6 * devicePixelRatio, 0, 2 * Math.PI);
      }
      for (const [start, end] of openCut ? [...cuts, openCut] : cuts) {
        context.moveTo(...convertPoint(start));
        context.lineTo(...convertPoint(end));
      }
      context.stroke();
    },
  };
}
