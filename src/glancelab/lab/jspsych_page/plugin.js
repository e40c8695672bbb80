// A jsPsych plugin for one step of a glancelab experiment. Its data are rows of the trial table.
/** @import { Player } from "./player/player.js" */
/** @import { Answer } from "./player/types.js" */
/** @import { StaticStep, StaticTrialStep } from "./types.js" */

const { ParameterType } = jsPsychModule;

/**
 * @param {StaticTrialStep} step
 * @param {Answer} answer
 * @param {object} observerColumns
 */
function makeRows(step, answer, observerColumns) {
  return step.rows.map((row, index) => {
    const reply = answer.replies[index] ?? {};
    const option = step.options[index].find(
      (_, optionIndex) => String(optionIndex) === reply.response,
    );
    const response = option ?? reply.response ?? null;
    return {
      ...observerColumns,
      ...row,
      ...reply,
      ...answer.screen,
      response,
      correct: row.truth === null ? null : response === row.truth,
      voided: Boolean(answer.void_reason),
      void_reason: answer.void_reason,
    };
  });
}

export class GlancelabPlugin {
  static info = {
    name: "glancelab",
    version: "1",
    parameters: {
      // A function, because jsPsych makes deep copies of parameters that are objects.
      getPlayer: { type: ParameterType.FUNCTION, default: undefined },
      step: { type: ParameterType.OBJECT, default: undefined },
      observerColumns: { type: ParameterType.OBJECT, default: {} },
    },
    data: { glancelab_rows: { type: ParameterType.OBJECT, array: true } },
  };

  /**
   * @param {HTMLElement} displayElement
   * @param {{getPlayer: () => Player, step: StaticStep, observerColumns: object}} parameters
   */
  async trial(displayElement, { getPlayer, step, observerColumns }) {
    const player = getPlayer();
    displayElement.append(player.root);
    const answer = await player.runStep(step);
    if (step.kind !== "trial") return { glancelab_rows: [] };
    if (step.feedback && !answer.void_reason)
      await player.showFeedback(step, answer, step.feedback);
    return { glancelab_rows: makeRows(step, answer, observerColumns) };
  }
}
