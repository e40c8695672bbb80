// Fitting the stimuli into the window, above the controls that are shown with them.
/** @import { StudyInfo } from "./types.js" */
import { createElement } from "./dom.js";
import { createOptionButton, createPrompt } from "./responses/choice.js";
import { computeTangent } from "./utilities.js";

/**
 * Returns the height in CSS pixels of the largest controls that accompany a stimulus.
 * @param {StudyInfo} studyInfo
 * @param {number} width
 */
function measureControlsHeight({ controls }, width) {
  if (!controls) return 0;
  const buttons = controls.labels.map((_, index) => createOptionButton(controls, index));
  const options = createElement("div", { className: "options" }, ...buttons);
  const panel = createElement("div", { className: "panel bottom probe" });
  panel.style.width = `${width}px`;
  panel.append(createPrompt(controls), options);
  document.body.append(panel);
  const height = panel.offsetHeight;
  panel.remove();
  return height;
}

/** The area that is free for stimuli in a window of a given size. Lengths are in CSS pixels. */
export class Layout {
  /**
   * @param {StudyInfo} studyInfo
   * @param {number} width
   * @param {number} height
   */
  constructor(studyInfo, width = innerWidth, height = innerHeight) {
    const [maxX, maxY] = studyInfo.extent;
    this.height = height;
    // Controls that would fill most of a small window scroll instead.
    this.freeHeight = Math.max(height - measureControlsHeight(studyInfo, width), height / 2);
    this.verticalTangent = computeTangent(maxY);
    /** The largest viewing distance at which all stimuli fit. */
    this.maxViewingDistance =
      Math.min(width / computeTangent(maxX), this.freeHeight / this.verticalTangent) / 2;
  }

  /**
   * Returns the fixation point's distance from the top: the centre, or above it to clear controls.
   * @param {number} viewingDistance
   */
  computeCentreY(viewingDistance) {
    return Math.min(this.height / 2, this.freeHeight - viewingDistance * this.verticalTangent);
  }
}
