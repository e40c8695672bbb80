// The elements and the sound of feedback.
/** @import { Answer, Feedback, TrialStep } from "./types.js" */
import { translate } from "./catalog.js";
import { createElement } from "./dom.js";

/** @type {AudioContext | null} */
let audioContext = null;

/**
 * Returns whether each reply was correct, or null for a question without a correct option.
 * @param {Answer} answer
 * @param {Feedback} feedback
 */
export function scoreReplies({ replies }, { right: correctOptions }) {
  return correctOptions.map((option, index) =>
    option === null ? null : String(option) === replies[index].response,
  );
}

/**
 * Returns one mark per scored question, with its title if it has one.
 * @param {TrialStep} step
 * @param {(boolean | null)[]} outcomes
 */
export function createMarks({ questions }, outcomes) {
  return outcomes.flatMap((isCorrect, index) => {
    if (isCorrect === null) return [];
    const className = isCorrect ? "correct" : "incorrect";
    const mark = `${isCorrect ? "☺" : "☹"} ${translate(`player.${className}`)}`;
    const { title } = questions[index];
    const text = title ? translate("player.titled_mark", { title, mark }) : mark;
    return [createElement("span", { className }, text)];
  });
}

export function playErrorTone() {
  audioContext ??= new AudioContext();
  const oscillator = new OscillatorNode(audioContext, { frequency: 330 });
  oscillator.connect(new GainNode(audioContext, { gain: 0.1 })).connect(audioContext.destination);
  oscillator.start();
  oscillator.stop(audioContext.currentTime + 0.15);
}
