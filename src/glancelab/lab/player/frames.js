// Timing in display frames. Timestamps and periods are in milliseconds.
/** @import { Durations, Exposure, Question, TrialStep } from "./types.js" */
import { roundToHundredths } from "./utilities.js";

/** @returns {Promise<number>} The timestamp of the next animation frame. */
export function waitForFrame() {
  return new Promise((resolve) => requestAnimationFrame(resolve));
}

/**
 * Rounds a duration to at least one frame. Halves round up, as in experiments/trials.py.
 * @param {number} durationMs
 * @param {number} framePeriod
 */
function countFrames(durationMs, framePeriod) {
  return Math.max(1, Math.floor(durationMs / framePeriod + 0.5 + 1e-9));
}

/** Returns the mean of the frame intervals near their median, since timestamps are coarse. */
export async function measureFramePeriod(intervalCount = 120) {
  const intervals = [];
  let previousTime = await waitForFrame();
  while (intervals.length < intervalCount) {
    const now = await waitForFrame();
    intervals.push(now - previousTime);
    previousTime = now;
  }
  const median = [...intervals].sort((a, b) => a - b)[Math.floor(intervalCount / 2)];
  const inliers = intervals.filter((interval) => Math.abs(interval - median) <= median / 4);
  return inliers.reduce((sum, interval) => sum + interval) / inliers.length;
}

/** A trial's keyframes, at which its display changes, and the times at which they occurred. */
export class Timeline {
  /** The current keyframe, or -1 before the first. */
  currentFrame = -1;
  droppedFrameCount = 0;
  /** @type {Map<number, number>} */
  #timesByFrame = new Map();
  #previousTime = 0;
  #framePeriod;
  #spans;
  #pendingFrames;

  /**
   * @param {TrialStep} step
   * @param {number} framePeriod
   */
  constructor(step, framePeriod) {
    /** @param {Durations} durations */
    const sumFrames = (durations) =>
      durations.reduce((sum, duration) => sum + countFrames(duration, framePeriod), 0);
    this.#framePeriod = framePeriod;
    this.#spans = step.layers.map((layer) => ({
      name: layer.name,
      start: Math.min(sumFrames(layer.start), layer.latest ? sumFrames(layer.latest) : Infinity),
      end: layer.end ? sumFrames(layer.end) : Infinity,
    }));
    /** The frame at which each question opens. */
    this.questionFrames = step.questions.map((question) => sumFrames(question.opens));
    const layerFrames = this.#spans.flatMap((span) => [span.start, span.end]);
    const keyframes = new Set([0, ...this.questionFrames, ...layerFrames]);
    this.#pendingFrames = [...keyframes].filter(Number.isFinite).sort((a, b) => a - b);
  }

  get isFinished() {
    return this.#pendingFrames.length === 0;
  }

  /**
   * Returns the timestamp of a keyframe, or NaN if it has not occurred.
   * @param {number} frame
   */
  #getTime(frame) {
    return this.#timesByFrame.get(frame) ?? NaN;
  }

  /**
   * Advances to the next keyframe if it is due, and returns whether it was. Each keyframe is timed
   * from the previous one, so dropped frames never skip one.
   * @param {number} now
   */
  advanceTo(now) {
    if (this.isFinished) return false;
    const nextFrame = this.#pendingFrames[0];
    const elapsedFrames = Math.round((now - this.#previousTime) / this.#framePeriod);
    this.#previousTime = now;
    if (this.currentFrame >= 0) {
      this.droppedFrameCount += Math.max(elapsedFrames - 1, 0);
      const delay = (nextFrame - this.currentFrame - 0.5) * this.#framePeriod;
      if (now < this.#getTime(this.currentFrame) + delay) return false;
    }
    this.#pendingFrames.shift();
    this.currentFrame = nextFrame;
    this.#timesByFrame.set(nextFrame, now);
    return true;
  }

  /** @param {number} layerIndex */
  isLayerVisible(layerIndex) {
    const { start, end } = this.#spans[layerIndex];
    return start <= this.currentFrame && this.currentFrame < end;
  }

  /**
   * Returns the time from the target's onset to the mask's onset or, without a mask, to its offset.
   * @param {Question} question
   * @returns {Exposure}
   */
  measureExposure({ target, mask }) {
    /** @param {string | null} name */
    const findSpan = (name) => this.#spans.find((span) => span.name === name);
    const start = findSpan(target)?.start ?? NaN;
    const end = (mask ? findSpan(mask)?.start : findSpan(target)?.end) ?? NaN;
    if (!Number.isFinite(end)) return {};
    const planned = {
      planned_frames: end - start,
      planned_ms: roundToHundredths((end - start) * this.#framePeriod),
    };
    if (!this.#timesByFrame.has(end)) return planned;
    const achievedMs = this.#getTime(end) - this.#getTime(start);
    return {
      ...planned,
      achieved_ms: roundToHundredths(achievedMs),
      achieved_frames: Math.round(achievedMs / this.#framePeriod),
    };
  }

  /** Returns JSON that maps each layer's name to [planned frames, onset, offset]. */
  formatLog() {
    /** @param {number} frame */
    const getElapsedMs = (frame) => roundToHundredths(this.#getTime(frame) - this.#getTime(0));
    const entries = this.#spans.map(({ name, start, end }) => [
      name,
      [end - start, getElapsedMs(start), getElapsedMs(end)],
    ]);
    return JSON.stringify(Object.fromEntries(entries));
  }
}
