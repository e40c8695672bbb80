// The JSON that the server and the player exchange, for type checking only.
// The server's side is in messages.py, request_models.py, overview.py and scoring.py.

export interface DisplaySettings {
  allow_touch: boolean;
  calibration: "none" | "card" | "blind-spot" | "monitor";
  distance_cm: number;
  full_screen: boolean;
  min_refresh_hz: number;
  min_width_px: number;
  width_cm: number;
}

export interface StudyInfo {
  id: string;
  day_count: number;
  is_prolific: boolean;
  title: string;
  consent: string;
  display: DisplaySettings;
  /** The largest horizontal and vertical eccentricity of any stimulus, in degrees. */
  extent: [number, number];
  /** The largest controls that are shown together with a stimulus. */
  controls: Controls | null;
  /** The key of the go/no-go questions, which have no button to show it. */
  press_key: string | null;
}

/** Durations in milliseconds, which are each rounded to frames and then summed. */
export type Durations = number[];

/** An `image` URL or a `text`. Positions and sizes are in degrees, with y up. */
export interface Layer {
  name: string;
  x: number;
  y: number;
  width: number;
  height: number | null;
  start: Durations;
  end: Durations | null;
  latest: Durations | null;
  image?: string;
  text?: string;
}

/** A rectangle in canvas pixels. */
export interface Box {
  left: number;
  top: number;
  width: number;
  height: number;
}

export interface PreparedLayer extends Layer {
  box: Box;
  bitmap?: ImageBitmap;
}

export type Point = [x: number, y: number];

export interface Question {
  kind: "choice" | "release" | "press" | "text" | "cuts" | "window";
  prompt: string;
  labels: string[];
  keys: string[];
  colours: string[];
  opens: Durations;
  /** In milliseconds. */
  timeout: number | null;
  target: string | null;
  mask: string | null;
  /** Names the question in feedback. */
  title?: string;
  /** Only for `choice`: the layer on which a press also selects each option. */
  option_layers?: string[];
  /** Only for `cuts`, in fractions of the image. */
  outline: Point[];
  /** Only for `window`, as a fraction of the image's width. */
  radius: number;
}

export type Controls = Pick<Question, "kind" | "prompt" | "labels" | "keys" | "colours">;

export interface TrialStep {
  kind: "trial";
  index: number;
  begins: "auto" | "space" | "hold";
  /** A grey level from 0 to 1. */
  background: number;
  layers: Layer[];
  questions: Question[];
}

export interface PageStep {
  kind: "read" | "day" | "end";
  index: number;
  title: string;
  text: string;
  examples: { image: string; caption: string }[];
  wait_seconds: number;
  progress: number;
  completion_code?: string | null;
  from_prolific?: boolean;
}

export type Step = TrialStep | PageStep;

export interface Feedback {
  style: "brief" | "lesson";
  /** The index of each question's correct option. */
  right: (number | null)[];
  points?: number;
}

export interface Exposure {
  planned_frames?: number;
  planned_ms?: number;
  achieved_frames?: number;
  achieved_ms?: number;
}

export interface Reply extends Exposure {
  response?: string | null;
  /** In seconds. */
  rt?: number | null;
  drawn_px?: number;
}

export interface ScreenMeasurements {
  refresh_hz: number;
  pixel_ratio: number;
  pixels_per_degree: number | null;
}

export type VoidReason = "left" | "resized" | "early";

export interface Answer {
  replies: Reply[];
  screen?: ScreenMeasurements & { dropped_frames: number; timeline: string };
  void_reason?: VoidReason | null;
}

/** What a response handler receives when its question opens. Times are in milliseconds. */
export interface ResponseContext {
  panel: HTMLElement;
  screen: import("./screen.js").Screen;
  layers: PreparedLayer[];
  getVisibleLayers(): PreparedLayer[];
  /** Closes the question. Calls after the first have no effect. */
  submitResponse(response: string | null, timestamp?: number): void;
  openTime: number;
  /** Aborted when the question closes. */
  signal: AbortSignal;
}

export interface ResponseHooks {
  /** Returns the response to record if the question times out or is interrupted. */
  getPartialResponse?(): string;
  /** Paints over the layers, in every frame. */
  drawOverlay?(now: number): void;
}

export type ResponseHandler = (question: Question, context: ResponseContext) => ResponseHooks;

export interface Session {
  code: string;
  tab: string;
  step: Step;
}

export type FinalPage = Pick<PageStep, "title" | "text" | "completion_code" | "from_prolific">;

export type JoinResponse = Session | { is_new: true } | { final_page: FinalPage };

/** What `localStorage` holds of a session between page loads. Times are Unix milliseconds. */
export interface ClientState {
  startedAt?: number;
  savedAt?: number;
  /** Only between days. */
  nextDayAt?: number;
  code?: string;
  tab?: string;
  /** The index of the last step whose display began. */
  begun?: number;
  /** An answer that the server has not acknowledged. */
  pending?: { code: string; tab: string; index: number; answer: Answer } | null;
}

export interface ParticipantSummary {
  name: string;
  status: "finished" | "left" | "between days" | "under way";
  slot_state: "held" | "free" | "released" | "replaced" | "replaced, returned" | "pilot";
  refresh_hz: number | null;
  number: number;
  slot: number;
  trials: number;
  voided: number;
  marked: number;
  correct: number;
  timed: number;
  mistimed: number;
}

export interface ScoringProgress {
  item_count: number;
  scorers: { pseudonym: string; name: string; scored_count: number }[];
}

export interface Overview {
  remaining_capacity: number;
  scoring: ScoringProgress | null;
  title: string;
  paradigm: string;
  slots: number;
  trials_per_session: number;
  warnings: string[];
  preview_token: string;
  scorer_token: string | null;
  people: ParticipantSummary[];
}

/** A description to score. If there is none, only `left` and `previous` are present. */
export interface ScoringItem {
  left: number;
  /** The id of the item that the scorer scored before this one. */
  previous: string | null;
  item?: string;
  is_scored: boolean;
  described: string[];
  accurate: string[];
  text: string;
  image: string;
  attributes: string[];
}
