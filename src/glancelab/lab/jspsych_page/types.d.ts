// The types that a static export adds to the player's, for type checking only.
import type { Feedback, PageStep, TrialStep } from "./player/types.js";

/** A trial with the fields that a server would withhold. */
export interface StaticTrialStep extends TrialStep {
  /** For each question, its row of the trial table. */
  rows: { truth: string | null }[];
  /** For each question, the names of its options. */
  options: string[][];
  feedback: Feedback | null;
}

export type StaticStep = StaticTrialStep | PageStep;

declare global {
  /** The part of jsPsych's browser build that the export uses. */
  const jsPsychModule: {
    ParameterType: Record<"FUNCTION" | "OBJECT", number>;
    initJsPsych(options: { on_finish(): void }): {
      data: { get(): { json(): string } };
      run(timeline: object[]): Promise<void>;
    };
  };
}
