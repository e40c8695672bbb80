// The player: text pages, device checks, trials and feedback. It is independent of the paradigm.
/** @import { Child } from "./dom.js" */
/** @import { Answer, Feedback, PreparedLayer, ScreenMeasurements, Step } from "./types.js" */
/** @import { PageStep, StudyInfo, TrialStep, VoidReason } from "./types.js" */
import { measureViewingDistance } from "./calibration.js";
import { translate } from "./catalog.js";
import { checkRequirements } from "./device.js";
import { createButton, createElement, createParagraphs } from "./dom.js";
import { createMarks, playErrorTone, scoreReplies } from "./feedback.js";
import { measureFramePeriod, waitForFrame } from "./frames.js";
import { addKeyListener, consumePress, isTouchOnly } from "./input.js";
import { Layout } from "./layout.js";
import { createOptionButton, formatKey } from "./responses/choice.js";
import { Screen } from "./screen.js";
import { TrialRunner } from "./trial.js";
import {
  computeTangent,
  FatalError,
  getErrorMessage,
  roundToHundredths,
  sleepFor,
} from "./utilities.js";

// Without calibration, assume 38 CSS pixels per degree: a desktop screen at arm's length.
const DEFAULT_VIEWING_DISTANCE = 38 / computeTangent(1);
const FULL_SCREEN_TRANSITION_MS = 300;
const FEEDBACK_DURATIONS_MS = { brief: 600, lesson: 1200 };

function getViewportKey() {
  return [innerWidth, innerHeight, devicePixelRatio].join();
}

function getMonitorKey() {
  return [screen.width, screen.height, devicePixelRatio].join();
}

export class Player {
  screen = new Screen();
  panel = createElement("div", { className: "panel" });
  root = createElement("main", { className: "player" }, this.screen.canvas, this.panel);
  /** In milliseconds. `checkDevice` measures it. */
  framePeriod = NaN;
  #studyInfo;
  #points = 0;
  #background = 0.5;
  /** @type {PreparedLayer[]} The layers of the latest trial. */
  #layers = [];
  /** @type {VoidReason | "interrupted" | null} Why a page must precede the next trial. */
  #pauseReason = null;
  /** @type {AbortController | null} Removes the key listener of the current page. */
  #pageController = null;
  /** @type {string | null} The viewport in which the stimuli were checked to fit. */
  #fittedViewportKey = null;
  /** @type {string | null} The monitor for which the viewing distance was measured. */
  #calibratedMonitorKey = null;

  /** @param {StudyInfo} studyInfo */
  constructor(studyInfo) {
    this.#studyInfo = studyInfo;
    document.title = studyInfo.title;
    this.root.oncontextmenu = (event) => event.target !== this.screen.canvas;
  }

  get #needsFullScreen() {
    return this.#studyInfo.display.full_screen && !document.fullscreenElement;
  }

  /**
   * @param {string} text
   * @param {string} state
   */
  showHint(text, state) {
    this.panel.classList.add("bottom");
    this.panel.replaceChildren(createElement("p", {}, text));
    document.body.dataset.state = state;
  }

  /**
   * Shows a page of text, and resolves to the index of the button that is clicked.
   * @param {string} title
   * @param {string} text
   * @param {{buttons?: string[], children?: Child[], state?: string}} options
   * @returns {Promise<number>}
   */
  showPage(title, text, options = {}) {
    const { buttons = [translate("player.continue")], children = [], state = "page" } = options;
    // The participant does not close such a page, and so may not be looking when it goes.
    if (buttons.length === 0) this.#pauseReason ??= "interrupted";
    const controller = new AbortController();
    this.#pageController?.abort();
    this.#pageController = controller;
    return new Promise((resolve) => {
      /** @param {number} buttonIndex */
      const closePage = async (buttonIndex) => {
        controller.abort();
        consumePress();
        this.panel.replaceChildren();
        document.body.dataset.state = "waiting";
        // Browsers allow full screen only in the handler of a click or a key press.
        if (buttonIndex === 0 && this.#needsFullScreen) await enterFullScreen();
        resolve(buttonIndex);
      };
      // Consent requires a click. The key is Enter because the space bar starts trials.
      if (buttons.length === 1) {
        addKeyListener((event) => {
          const isOnControl = event.target instanceof Element && event.target.matches("a, button");
          if (event.key === "Enter" && !isOnControl) closePage(0);
        }, controller.signal);
      }
      const buttonElements = buttons.map((label, index) =>
        createButton(label, () => closePage(index), index === 0 ? "main" : ""),
      );
      const sheet = createElement(
        "div",
        { className: "sheet", tabIndex: -1 },
        createElement("h1", {}, title),
        ...createParagraphs(text),
        ...children,
        createElement("div", { className: "row" }, ...buttonElements),
      );
      this.panel.classList.remove("bottom");
      this.panel.replaceChildren(sheet);
      sheet.focus();
      document.body.dataset.state = state;
      requestAnimationFrame(() => this.screen.drawFrame(this.#background));
    });
  }

  /** Throws `FatalError` if the device is unsuitable. Call it before consent and enrolment. */
  async checkDevice() {
    const text = translate("player.checking");
    this.showPage(this.#studyInfo.title, text, { buttons: [], state: "waiting" });
    this.framePeriod = await checkRequirements(this.#studyInfo);
    this.#pauseReason = null;
  }

  /** Throws `FatalError` if the participant declines. */
  async requestConsent() {
    const { title, consent } = this.#studyInfo;
    const buttonKeys = consent.trim() ? ["player.agree", "player.disagree"] : ["player.begin"];
    const buttons = buttonKeys.map((key) => translate(key));
    const buttonIndex = await this.showPage(title, consent, { buttons });
    if (buttonIndex !== 0) throw new FatalError(translate("player.declined"));
  }

  isDisplayReady() {
    const stimuliFit = this.#fittedViewportKey === getViewportKey();
    return stimuliFit && !this.#needsFullScreen && !document.hidden;
  }

  /** Waits until the participant is ready, and says why the latest trial was voided if it was. */
  async #showPausePage() {
    const paragraphs = [translate("player.ready")];
    if (this.#pauseReason && this.#pauseReason !== "interrupted") {
      paragraphs.unshift(translate(`player.voided_${this.#pauseReason}`));
    }
    this.#pauseReason = null;
    await this.showPage(translate("player.ready_title"), paragraphs.join("\n\n"));
  }

  /** Returns the viewing distance in CSS pixels, which is measured once per monitor. */
  async #getViewingDistance() {
    const { display } = this.#studyInfo;
    const getMaxDistance = () => new Layout(this.#studyInfo).maxViewingDistance;
    if (display.calibration === "none") return Math.min(DEFAULT_VIEWING_DISTANCE, getMaxDistance());
    if (display.calibration === "monitor") {
      return (innerWidth / display.width_cm) * display.distance_cm;
    }
    const isCurrent = this.#calibratedMonitorKey === getMonitorKey();
    if (isCurrent && this.screen.viewingDistance <= getMaxDistance()) {
      return this.screen.viewingDistance;
    }
    this.#calibratedMonitorKey = getMonitorKey();
    this.#pauseReason ??= "interrupted";
    return measureViewingDistance(this, display, getMaxDistance);
  }

  /** Ensures full screen, a current calibration, and a window in which the stimuli fit. */
  async #prepareDisplay() {
    while (!this.isDisplayReady()) {
      if (document.hidden || this.#needsFullScreen) {
        await this.#showPausePage();
        continue;
      }
      this.screen.viewingDistance = await this.#getViewingDistance();
      const layout = new Layout(this.#studyInfo);
      if (this.screen.viewingDistance <= layout.maxViewingDistance) {
        this.screen.centreY = layout.computeCentreY(this.screen.viewingDistance);
        this.#fittedViewportKey = getViewportKey();
      } else if (this.#studyInfo.display.calibration === "monitor") {
        await this.showPage(this.#studyInfo.title, translate("player.needs_larger_screen"));
      }
    }
  }

  /** @returns {ScreenMeasurements} */
  getScreenMeasurements() {
    const isCalibrated = this.#studyInfo.display.calibration !== "none";
    const pixelsPerDegree =
      2 * this.screen.viewingDistance * computeTangent(0.5) * devicePixelRatio;
    return {
      refresh_hz: roundToHundredths(1000 / this.framePeriod),
      pixel_ratio: devicePixelRatio,
      pixels_per_degree: isCalibrated ? roundToHundredths(pixelsPerDegree) : null,
    };
  }

  /**
   * Presents a page or a trial, and returns the answer to submit.
   * @param {Step} step
   * @param {() => void} onOnset Called before a trial's first layer is drawn.
   */
  runStep(step, onOnset = () => {}) {
    return step.kind === "trial" ? this.#runTrialStep(step, onOnset) : this.#runPageStep(step);
  }

  /**
   * @param {PageStep} step
   * @returns {Promise<Answer>}
   */
  async #runPageStep({ title, text, examples, progress }) {
    await this.#prepareDisplay();
    const figures = examples.map(({ image, caption }) =>
      createElement(
        "figure",
        {},
        createElement("img", { src: image, alt: "" }),
        createElement("figcaption", {}, caption),
      ),
    );
    const { press_key: pressKey } = this.#studyInfo;
    const pressHintKey = isTouchOnly() ? "player.press_touch" : "player.press_key";
    const children = [
      pressKey && createElement("p", {}, translate(pressHintKey, { key: formatKey(pressKey) })),
      createElement("div", { className: "row examples" }, ...figures),
      progress > 0 && createElement("progress", { value: progress }),
    ];
    if (this.#pauseReason === "interrupted") this.#pauseReason = null;
    const pageClosed = this.showPage(title, text, { children });
    this.framePeriod = await measureFramePeriod();
    await pageClosed;
    return { replies: [] };
  }

  /**
   * @param {TrialStep} step
   * @param {() => void} onOnset
   * @returns {Promise<Answer>}
   */
  async #runTrialStep(step, onOnset) {
    this.#background = step.background;
    while (true) {
      await this.#prepareDisplay();
      if (this.#pauseReason) await this.#showPausePage();
      for (const layer of this.#layers) layer.bitmap?.close();
      this.#layers = await this.screen.prepareLayers(step.layers);
      if (this.isDisplayReady()) {
        const answer = await new TrialRunner(this, step, this.#layers).runTrial(onOnset);
        if (answer) {
          this.#pauseReason = answer.void_reason ?? null;
          return answer;
        }
      }
      this.#pauseReason = "interrupted";
    }
  }

  /**
   * Shows whether each reply was correct. A lesson also shows the target, its label and the points.
   * @param {TrialStep} step
   * @param {Answer} answer
   * @param {Feedback} feedback
   */
  async showFeedback(step, answer, feedback) {
    const { style, right: correctOptions, points } = feedback;
    const outcomes = scoreReplies(answer, feedback);
    const children = createMarks(step, outcomes);
    if (style === "lesson") {
      const [isCorrect] = outcomes;
      const [correctOption] = correctOptions;
      this.#points = points ?? this.#points + (isCorrect ? 1 : 0);
      if (correctOption !== null) {
        children.push(createOptionButton({ ...step.questions[0], keys: [] }, correctOption));
      }
      children.push(createElement("span", {}, translate("player.points", { count: this.#points })));
      if (!isCorrect) playErrorTone();
      await waitForFrame();
      const targets = this.#layers.filter((layer) => layer.name === "target");
      this.screen.drawFrame(step.background, targets);
    }
    this.panel.classList.toggle("bottom", style === "lesson");
    this.panel.replaceChildren(createElement("div", { className: "feedback" }, ...children));
    document.body.dataset.state = "feedback";
    let now = await waitForFrame();
    const endTime = now + FEEDBACK_DURATIONS_MS[style];
    while (now < endTime) now = await waitForFrame();
    this.screen.drawFrame(step.background);
    this.panel.replaceChildren();
  }

  /**
   * Ends the session with the message of a `FatalError`, or with a request to reload.
   * @param {unknown} error
   * @param {{onDownload?: () => void}} options
   */
  showError(error, options = {}) {
    const message = getErrorMessage(error);
    const text =
      error instanceof FatalError ? message : translate("player.unexpected_error", { message });
    this.showFinalPage({ title: this.#studyInfo.title, text }, options);
  }

  /**
   * Shows the last page of the study or of a day, or a fatal error.
   * @param {Pick<PageStep, "title" | "text" | "completion_code">} page
   * @param {{link?: Child, onDownload?: () => void}} options
   */
  showFinalPage({ title, text, completion_code: code }, { link, onDownload } = {}) {
    if (document.fullscreenElement) document.exitFullscreen();
    const children = [
      code
        ? createElement(
            "p",
            {},
            translate("player.completion_code"),
            " ",
            createElement("code", {}, code),
          )
        : null,
      link,
      onDownload && createButton(translate("player.download"), onDownload),
    ];
    this.showPage(title, text, { buttons: [], children, state: "over" });
  }
}

async function enterFullScreen() {
  try {
    await document.documentElement.requestFullscreen();
    await sleepFor(FULL_SCREEN_TRANSITION_MS);
  } catch {
    // If the browser denies it, the player asks again before the next step.
  }
}
