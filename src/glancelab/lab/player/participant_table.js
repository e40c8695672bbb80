// The researcher's table of participants. Rows are updated in place, which preserves keyboard focus.
/** @import { Overview, ParticipantSummary } from "./types.js" */
import { createButton, createElement } from "./dom.js";

/** @typedef {(route: string, body?: object) => void} PostAction */

/**
 * @param {number} count
 * @param {number} total
 */
export function formatPercentage(count, total) {
  return total ? `${((100 * count) / total).toFixed(1)}%` : "–";
}

/**
 * Sets the text only if it differs, since replacing a text node clears a selection in it.
 * @param {HTMLElement} element
 * @param {string | number} text
 */
export function updateText(element, text) {
  if (element.textContent !== String(text)) element.textContent = String(text);
}

/** @type {Record<string, (participant: ParticipantSummary) => string | number>} */
const CELL_FORMATTERS = {
  Person: (participant) => participant.name,
  Status: (participant) => participant.status,
  Slot: ({ slot, slot_state }) => (slot_state === "pilot" ? "pilot" : `${slot + 1}, ${slot_state}`),
  Trials: (participant) => participant.trials,
  Correct: ({ correct, marked }) => formatPercentage(correct, marked),
  Hz: (participant) => participant.refresh_hz?.toFixed(0) ?? "–",
  "On time": ({ timed, mistimed }) => formatPercentage(timed - mistimed, timed),
  Voided: (participant) => participant.voided,
};

/**
 * @param {ParticipantSummary} participant
 * @param {PostAction} postAction
 */
function createRow({ name, number }, postAction) {
  /** @type {ParticipantSummary["slot_state"]} */
  let slotState = "held";
  const releaseSlot = () => postAction(`release/${number}?undo=${slotState === "released"}`);
  const togglePilot = () =>
    postAction("pilots", { numbers: [number], is_pilot: slotState !== "pilot" });
  const withdrawParticipant = () => {
    const question = `Delete all of ${name}'s data, and the link to their id? This cannot be undone.`;
    if (confirm(question)) postAction(`withdraw/${number}`);
  };
  const releaseButton = createButton("", releaseSlot, "small");
  const pilotButton = createButton("", togglePilot, "small");
  const withdrawButton = createButton("Withdraw", withdrawParticipant, "small");
  const progress = createElement("progress", { ariaLabel: `Progress of ${name}` });
  const textCells = Object.values(CELL_FORMATTERS).map((formatCell) => ({
    formatCell,
    cell: createElement("td"),
  }));
  const element = createElement(
    "tr",
    {},
    ...textCells.map(({ cell }) => cell),
    createElement("td", {}, progress),
    createElement("td", { className: "actions" }, releaseButton, pilotButton, withdrawButton),
  );
  /**
   * @param {ParticipantSummary} participant
   * @param {number} trialsPerSession
   */
  const updateRow = (participant, trialsPerSession) => {
    slotState = participant.slot_state;
    for (const { cell, formatCell } of textCells) updateText(cell, formatCell(participant));
    const isFinished = participant.status === "finished";
    progress.value = isFinished ? 1 : participant.trials / Math.max(trialsPerSession, 1);
    updateText(releaseButton, slotState === "released" ? "Undo release" : "Release slot");
    releaseButton.disabled = slotState === "pilot" || slotState.startsWith("replaced");
    updateText(pilotButton, slotState === "pilot" ? "Not a pilot" : "Mark as pilot");
    element.classList.toggle("flagged", slotState === "replaced, returned");
  };
  return { element, updateRow };
}

export class ParticipantTable {
  #body = createElement("tbody");
  /** @type {Map<number, ReturnType<typeof createRow>>} By participant number. */
  #rows = new Map();
  #postAction;

  /** @param {PostAction} postAction */
  constructor(postAction) {
    this.#postAction = postAction;
    const headings = [...Object.keys(CELL_FORMATTERS), "Progress", "Actions"];
    const headingRow = createElement("tr", {}, ...headings.map((h) => createElement("th", {}, h)));
    this.element = createElement("table", {}, createElement("thead", {}, headingRow), this.#body);
  }

  /** @param {Overview} overview */
  updateRows({ people, trials_per_session }) {
    const numbers = new Set(people.map(({ number }) => number));
    for (const [number, row] of this.#rows) {
      if (!numbers.has(number)) {
        row.element.remove();
        this.#rows.delete(number);
      }
    }
    for (const participant of people) {
      let row = this.#rows.get(participant.number);
      if (!row) {
        row = createRow(participant, this.#postAction);
        this.#rows.set(participant.number, row);
        this.#body.append(row.element);
      }
      row.updateRow(participant, trials_per_session);
    }
  }
}
