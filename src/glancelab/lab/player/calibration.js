// Measuring the viewing distance in pixels, with a bank card and the blind spot (Li et al. 2020).
/** @import { Player } from "./player.js" */
/** @import { DisplaySettings } from "./types.js" */
import { translate } from "./catalog.js";
import { createElement } from "./dom.js";
import { waitForFrame } from "./frames.js";
import { addPressListener, consumePress, isTouchOnly } from "./input.js";
import { computeTangent, FatalError } from "./utilities.js";

const CARD_EDGES_MM = { long: 85.6, short: 53.98 };
const MIN_WIDTH_FOR_LONG_EDGE_PX = 700;
const BLIND_SPOT_TANGENT = computeTangent(13.5);
const SWEEP_COUNT = 5;
const MAX_SWEEP_COUNT = 10;
// Sweeps are consistent if the longest is at most this multiple of the shortest.
const MAX_SWEEP_RATIO = 1.25;
const SWEEP_MARGIN_PX = 40;
const INITIAL_OFFSET_PX = 100;
const DOT_SPEED_PX_PER_MS = 0.12;
const MIN_DISTANCE_MM = 200;
const MAX_DISTANCE_MM = 1500;
// A device is admitted if it would do at this distance, which leaves a margin for its pixel size.
const ADMISSION_DISTANCE_MM = 300;
const MAX_ATTEMPT_COUNT = 4;

/** Returns the usual number of CSS pixels per millimetre on this kind of device. */
function estimatePixelsPerMm() {
  return isTouchOnly() ? 5.5 : 4;
}

/**
 * Returns whether calibration can be expected to succeed. Lengths are in CSS pixels.
 * @param {DisplaySettings} display
 * @param {number} width
 * @param {number} maxViewingDistance
 */
export function canCalibrate({ calibration, distance_cm, width_cm }, width, maxViewingDistance) {
  if (calibration === "none") return true;
  if (calibration === "monitor") return (width / width_cm) * distance_cm <= maxViewingDistance;
  const distance = Math.min(ADMISSION_DISTANCE_MM, 10 * distance_cm) * estimatePixelsPerMm();
  const sweepFits = distance * BLIND_SPOT_TANGENT <= width - 2 * SWEEP_MARGIN_PX;
  return distance <= maxViewingDistance && (calibration === "card" || sweepFits);
}

/**
 * @param {Player} player
 * @param {number} initialPixelsPerMm
 */
async function measurePixelsPerMm(player, initialPixelsPerMm) {
  const edge = innerWidth < MIN_WIDTH_FOR_LONG_EDGE_PX ? "short" : "long";
  const card = createElement("div", { className: "card" });
  const slider = createElement("input", { type: "range", min: "120", max: "900" });
  slider.setAttribute("aria-label", translate("player.card_slider"));
  const resizeCard = () => {
    card.style.width = `${slider.value}px`;
  };
  const pageClosed = player.showPage(
    translate("player.card_title"),
    translate(`player.card_${edge}_edge`),
    { children: [slider, card] },
  );
  slider.max = String(slider.offsetWidth);
  slider.valueAsNumber = initialPixelsPerMm * CARD_EDGES_MM[edge];
  slider.oninput = resizeCard;
  slider.focus({ preventScroll: true });
  resizeCard();
  await pageClosed;
  return slider.valueAsNumber / CARD_EDGES_MM[edge];
}

/**
 * Moves the dot away from the square, and returns their distance in CSS pixels at the press.
 * @param {Player} player
 */
async function runSweep({ screen }) {
  const { context } = screen;
  const controller = new AbortController();
  addPressListener(() => controller.abort(), controller.signal);
  const squareX = innerWidth - SWEEP_MARGIN_PX;
  const pathLength = squareX - SWEEP_MARGIN_PX - INITIAL_OFFSET_PX;
  const startTime = await waitForFrame();
  let offsetPx = INITIAL_OFFSET_PX;
  while (!controller.signal.aborted) {
    const elapsedMs = (await waitForFrame()) - startTime;
    offsetPx = INITIAL_OFFSET_PX + ((elapsedMs * DOT_SPEED_PX_PER_MS) % pathLength);
    const y = (innerHeight / 2) * devicePixelRatio;
    const radius = 12 * devicePixelRatio;
    screen.drawFrame(0.5);
    context.fillRect(squareX * devicePixelRatio - radius, y - radius, 2 * radius, 2 * radius);
    context.fillStyle = "#e01010";
    context.beginPath();
    context.arc((squareX - offsetPx) * devicePixelRatio, y, radius, 0, 2 * Math.PI);
    context.fill();
  }
  consumePress();
  return offsetPx;
}

/**
 * Returns the largest subset of `offsets` that is consistent.
 * @param {number[]} offsets
 */
function selectConsistentOffsets(offsets) {
  const groups = offsets.map((min) =>
    offsets.filter((offset) => min <= offset && offset <= MAX_SWEEP_RATIO * min),
  );
  return groups.reduce((largest, group) => (group.length > largest.length ? group : largest), []);
}

/**
 * Returns the viewing distance in CSS pixels, or NaN if too few sweeps were consistent.
 * @param {Player} player
 */
async function measureDistanceByBlindSpot(player) {
  const device = isTouchOnly() ? "touch" : "key";
  const title = translate("player.distance_title");
  const paragraphs = [translate("player.blind_spot"), translate(`player.blind_spot_${device}`)];
  await player.showPage(title, paragraphs.join("\n\n"));
  const offsets = [];
  /** @type {number[]} */
  let consistentOffsets = [];
  while (consistentOffsets.length < SWEEP_COUNT && offsets.length < MAX_SWEEP_COUNT) {
    const progress = { number: consistentOffsets.length + 1, total: SWEEP_COUNT };
    player.showHint(translate(`player.sweep_${device}`, progress), "sweep");
    offsets.push(await runSweep(player));
    consistentOffsets = selectConsistentOffsets(offsets);
  }
  if (consistentOffsets.length < SWEEP_COUNT) return NaN;
  return consistentOffsets.reduce((sum, offset) => sum + offset) / SWEEP_COUNT / BLIND_SPOT_TANGENT;
}

/**
 * Returns the viewing distance in CSS pixels. Throws `FatalError` if no attempt gives a plausible
 * distance at which the stimuli fit.
 * @param {Player} player
 * @param {DisplaySettings} display With the calibration "card" or "blind-spot".
 * @param {() => number} getMaxViewingDistance
 */
export async function measureViewingDistance(player, display, getMaxViewingDistance) {
  const title = translate("player.distance_title");
  let pixelsPerMm = estimatePixelsPerMm();
  for (let attempt = 1; attempt <= MAX_ATTEMPT_COUNT; attempt++) {
    pixelsPerMm = await measurePixelsPerMm(player, pixelsPerMm);
    const maxCm = Math.floor(getMaxViewingDistance() / pixelsPerMm / 10);
    let problem;
    if (maxCm < Math.min(MIN_DISTANCE_MM / 10, display.distance_cm)) {
      problem = translate("player.card_too_large");
    } else if (display.calibration === "card") {
      const distance = Math.min(display.distance_cm, maxCm);
      await player.showPage(title, translate("player.sit_at", { distance }));
      return 10 * distance * pixelsPerMm;
    } else {
      const distanceMm = (await measureDistanceByBlindSpot(player)) / pixelsPerMm;
      if (!(distanceMm >= MIN_DISTANCE_MM && distanceMm <= MAX_DISTANCE_MM)) {
        problem = translate("player.blind_spot_failed");
      } else if (distanceMm * pixelsPerMm > getMaxViewingDistance()) {
        problem = translate("player.sit_closer", { distance: maxCm });
      } else {
        await player.showPage(title, translate("player.uncover_eye"));
        return distanceMm * pixelsPerMm;
      }
    }
    if (attempt < MAX_ATTEMPT_COUNT) await player.showPage(title, problem);
  }
  throw new FatalError(translate("player.calibration_failed"));
}
