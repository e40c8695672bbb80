// The last page of a day or of the study.
/** @import { Player } from "./player.js" */
/** @import { FinalPage, PageStep } from "./types.js" */
import { language, translate } from "./catalog.js";
import { createButton, createElement } from "./dom.js";

const PROLIFIC_COMPLETION_URL = "https://app.prolific.com/submissions/complete";
const PROLIFIC_REDIRECT_DELAY_MS = 10000;
const MINUTE_MS = 60000;
const plainUrl = `${location.origin}${location.pathname}`;

/** @param {number} timestamp In milliseconds. */
export function formatDateTime(timestamp) {
  return new Date(timestamp).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" });
}

/** Returns the button with which the next person at a shared computer starts, if there may be one. */
function createNextParticipantButton() {
  const query = new URLSearchParams(location.search);
  if (query.has("preview") || query.has("PROLIFIC_PID")) return null;
  const openPlainUrl = () => location.assign(plainUrl);
  const button = createButton(translate("participant.next_participant"), openPlainUrl, "small");
  return createElement("p", {}, button);
}

/**
 * Shows `page`. If it has a completion code for Prolific, returns there after a delay.
 * @param {Player} player
 * @param {FinalPage} page
 * @param {HTMLElement[]} children Shown unless the page returns to Prolific.
 */
export function showFinalPage(player, page, children = []) {
  if (page.from_prolific && page.completion_code) {
    const href = `${PROLIFIC_COMPLETION_URL}?cc=${page.completion_code}`;
    const link = createElement("a", { href }, translate("participant.return_to_prolific"));
    player.showFinalPage(page, { link });
    setTimeout(() => location.assign(href), PROLIFIC_REDIRECT_DELAY_MS);
  } else {
    const link = createElement("div", {}, ...children, createNextParticipantButton());
    player.showFinalPage(page, { link });
  }
}

/**
 * Shows when the participant continues, and the personal link with their `code` if it is given.
 * @param {Player} player
 * @param {PageStep} step
 * @param {string | null} code
 */
export function showEndOfDay(player, step, code) {
  const paragraphs = [step.text];
  if (step.from_prolific && step.completion_code) {
    paragraphs.push(translate("participant.next_prolific_study"));
  }
  if (step.wait_seconds) {
    const timestamp = Math.ceil((Date.now() + 1000 * step.wait_seconds) / MINUTE_MS) * MINUTE_MS;
    paragraphs.push(translate("participant.come_back", { time: formatDateTime(timestamp) }));
  }
  const href = `${plainUrl}?code=${code}`;
  const linkParagraphs = [
    createElement("p", {}, translate("participant.keep_link")),
    createElement("p", {}, createElement("a", { href, dir: "ltr" }, href)),
    createElement("p", {}, createElement("code", {}, code)),
  ];
  showFinalPage(player, { ...step, text: paragraphs.join("\n\n") }, code ? linkParagraphs : []);
}
