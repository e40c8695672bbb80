// Presenting one trial, frame by frame, and collecting its responses.
/** @import { Player } from "./player.js" */
/** @import { Answer, PreparedLayer, Question, Reply, TrialStep, VoidReason } from "./types.js" */
/** @import { ResponseHandler, ResponseHooks } from "./types.js" */
import { translate } from "./catalog.js";
import { trapFocus } from "./dom.js";
import { Timeline, waitForFrame } from "./frames.js";
import {
  addPressListener,
  addReleaseListener,
  consumePress,
  getInputId,
  isHolding,
  isTouchOnly,
} from "./input.js";
import { collectChoice } from "./responses/choice.js";
import { collectCuts } from "./responses/cuts.js";
import { collectPress } from "./responses/press.js";
import { collectRelease, RELEASED_RESPONSE } from "./responses/release.js";
import { collectText } from "./responses/text.js";
import { collectPointerPath } from "./responses/window.js";
import { isDarkBackground } from "./screen.js";
import { roundToHundredths } from "./utilities.js";

/** @type {Record<Question["kind"], ResponseHandler>} */
const RESPONSE_HANDLERS = {
  choice: collectChoice,
  release: collectRelease,
  press: collectPress,
  text: collectText,
  cuts: collectCuts,
  window: collectPointerPath,
};

/**
 * Resolves to the first event that `addListener` reports, or to null when `signal` aborts.
 * @param {typeof addPressListener} addListener
 * @param {AbortSignal} signal
 * @returns {Promise<KeyboardEvent | PointerEvent | null>}
 */
function waitForInput(addListener, signal) {
  return new Promise((resolve) => {
    addListener(resolve, signal);
    signal.addEventListener("abort", () => resolve(null));
  });
}

/**
 * @typedef {object} OpenQuestion
 * @property {Question} question
 * @property {number} openTime
 * @property {AbortController} controller Removes the question's event listeners.
 * @property {ResponseHooks} hooks
 */

/** One presentation of one trial. */
export class TrialRunner {
  #player;
  #step;
  #layers;
  #timeline;
  /** Removes the trial's event listeners. */
  #controller = new AbortController();
  /** @type {Reply[]} */
  #replies = [];
  /** @type {VoidReason | null} */
  #voidReason = null;
  /** @type {OpenQuestion | null} */
  #openQuestion = null;
  #wasReleased = false;

  /**
   * @param {Player} player
   * @param {TrialStep} step
   * @param {PreparedLayer[]} layers
   */
  constructor(player, step, layers) {
    this.#player = player;
    this.#step = step;
    this.#layers = layers;
    this.#timeline = new Timeline(step, player.framePeriod);
  }

  /**
   * Returns the answer, or null if the trial was interrupted before anything was displayed.
   * @param {() => void} onOnset Called before the first layer is drawn.
   * @returns {Promise<Answer | null>}
   */
  async runTrial(onOnset) {
    const { screen, panel, root } = this.#player;
    const { background, begins } = this.#step;
    const interruption = this.#listenForInterruptions();
    trapFocus(panel, this.#controller.signal);
    await Promise.race([waitForFrame(), interruption]);
    if (!this.#voidReason) screen.drawFrame(background);
    root.dataset.background = isDarkBackground(background) ? "dark" : "light";
    if (begins !== "auto") await this.#waitForStartPress();
    panel.replaceChildren();
    if (this.#voidReason) return null;
    onOnset();
    document.body.dataset.state = "showing";
    while (!this.#isComplete) {
      const now = await Promise.race([waitForFrame(), interruption]);
      if (this.#wasReleased && this.#currentQuestion?.kind === "release") this.#voidTrial("early");
      if (now === null || this.#voidReason || this.#isComplete) break;
      this.#updateFrame(now);
    }
    if (this.#openQuestion) {
      const { question, hooks } = this.#openQuestion;
      const isGoNoGo = question.kind === "release" || question.kind === "press";
      const response = isGoNoGo ? null : hooks.getPartialResponse?.();
      this.#closeQuestion({ response });
    }
    this.#controller.abort();
    document.body.dataset.state = "waiting";
    requestAnimationFrame(() => screen.drawFrame(background));
    return this.#makeAnswer();
  }

  /** Waits for the space bar or a pointer, and then listens for its release. */
  async #waitForStartPress() {
    const { signal } = this.#controller;
    const { begins } = this.#step;
    while (begins === "hold" && isHolding() && !signal.aborted) {
      this.#player.showHint(translate("player.let_go"), "let-go");
      await waitForInput(addReleaseListener, signal);
    }
    if (signal.aborted) return;
    const device = isTouchOnly() ? "touch" : "key";
    this.#player.showHint(translate(`player.start_${begins}_${device}`), begins);
    const press = await waitForInput(addPressListener, signal);
    addReleaseListener((event) => {
      if (press && getInputId(event) === getInputId(press)) this.#handleRelease(event.timeStamp);
    }, signal);
  }

  /** @returns {Question | undefined} The first unanswered question. */
  get #currentQuestion() {
    return this.#step.questions[this.#replies.length];
  }

  /** A final choice ends the trial at once. After other responses, the masks run to their end. */
  get #isComplete() {
    if (this.#currentQuestion) return false;
    return this.#step.questions.at(-1)?.kind === "choice" || this.#timeline.isFinished;
  }

  /** @returns {Promise<null>} Resolves when the trial is voided or ends. */
  #listenForInterruptions() {
    const { signal } = this.#controller;
    const handleFocusLoss = () => this.#voidTrial("left");
    const handleResize = () => {
      // An on-screen keyboard may resize the window.
      const isTyping = this.#openQuestion?.question.kind === "text";
      if (!isTyping && !this.#player.isDisplayReady()) this.#voidTrial("resized");
    };
    window.addEventListener("blur", handleFocusLoss, { signal });
    document.addEventListener("visibilitychange", handleFocusLoss, { signal });
    document.addEventListener("fullscreenchange", handleFocusLoss, { signal });
    window.addEventListener("resize", handleResize, { signal });
    return new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));
  }

  /** @param {VoidReason} reason */
  #voidTrial(reason) {
    this.#voidReason ??= reason;
    this.#controller.abort();
  }

  /** @param {number} timestamp When the key or button that started the trial was released. */
  #handleRelease(timestamp) {
    if (this.#openQuestion?.question.kind === "release") {
      this.#submitResponse(RELEASED_RESPONSE, timestamp);
    } else {
      this.#wasReleased = true;
    }
  }

  #getVisibleLayers() {
    return this.#layers.filter((_, index) => this.#timeline.isLayerVisible(index));
  }

  /** @param {number} now */
  #updateFrame(now) {
    const timeline = this.#timeline;
    const isKeyframe = timeline.advanceTo(now);
    if (isKeyframe || this.#openQuestion?.hooks.drawOverlay) {
      this.#player.screen.drawFrame(this.#step.background, this.#getVisibleLayers());
    }
    const question = this.#currentQuestion;
    if (!question || timeline.currentFrame < timeline.questionFrames[this.#replies.length]) return;
    this.#openQuestion ??= this.#showQuestion(question, now);
    const { hooks, openTime } = this.#openQuestion;
    hooks.drawOverlay?.(now);
    if (question.timeout && now - openTime >= question.timeout) {
      this.#submitResponse(hooks.getPartialResponse?.() ?? null);
    }
  }

  /**
   * @param {Question} question
   * @param {number} openTime
   * @returns {OpenQuestion}
   */
  #showQuestion(question, openTime) {
    const { panel, screen } = this.#player;
    const controller = new AbortController();
    panel.classList.toggle("bottom", this.#getVisibleLayers().length > 0);
    const hooks = RESPONSE_HANDLERS[question.kind](question, {
      panel,
      screen,
      layers: this.#layers,
      getVisibleLayers: () => this.#getVisibleLayers(),
      submitResponse: (response, timestamp) => {
        if (controller.signal.aborted) return;
        consumePress();
        this.#submitResponse(response, timestamp);
      },
      openTime,
      signal: controller.signal,
    });
    document.body.dataset.state = question.kind;
    return { question, openTime, controller, hooks };
  }

  /**
   * @param {string | null} response
   * @param {number} [timestamp] Omitted after a timeout, which has no response time.
   */
  #submitResponse(response, timestamp) {
    if (!this.#openQuestion) return;
    let rt = null;
    if (timestamp !== undefined) {
      rt = roundToHundredths(Math.max(timestamp - this.#openQuestion.openTime, 0)) / 1000;
    }
    this.#closeQuestion({ response, rt });
  }

  /** @param {Reply} reply */
  #closeQuestion(reply) {
    this.#replies.push(reply);
    this.#openQuestion?.controller.abort();
    this.#openQuestion = null;
    this.#player.panel.replaceChildren();
    document.body.dataset.state = "showing";
  }

  /** @returns {Answer} */
  #makeAnswer() {
    return {
      void_reason: this.#voidReason,
      replies: this.#step.questions.map((question, index) => ({
        ...this.#replies[index],
        ...this.#timeline.measureExposure(question),
        drawn_px: this.#layers.find((layer) => layer.name === question.target)?.box.width,
      })),
      screen: {
        ...this.#player.getScreenMeasurements(),
        dropped_frames: this.#timeline.droppedFrameCount,
        timeline: this.#timeline.formatLog(),
      },
    };
  }
}
