// Establishing whose session a visitor by the plain address continues.
/** @import { Player } from "./player.js" */
/** @import { ClientState } from "./types.js" */

import { translate } from "./catalog.js";
import { createElement } from "./dom.js";
import { formatDateTime } from "./final_pages.js";

/**
 * Returns the session that this tab was running if it was merely reloaded. The start of another day
 * does not count, since the tab may have stayed open on a shared computer.
 * @param {ClientState[]} sessions
 * @param {string | null} tabId
 */
export function findReloadedSession(sessions, tabId) {
  const [navigation] = performance.getEntriesByType("navigation");
  const isReload = /** @type {PerformanceNavigationTiming} */ (navigation)?.type !== "navigate";
  const session = sessions.find(({ tab }) => tab === tabId);
  const isNextDayDue = Date.now() >= (session?.nextDayAt ?? Infinity);
  return isReload && !isNextDayDue ? session : undefined;
}

/** @param {string} text A code, or a link that contains it. */
function parseCode(text) {
  const code = text.match(/[?&]code=(\w+)/)?.[1] ?? text.replace(/\s/g, "");
  return code.toLowerCase().slice(0, 100);
}

/** @param {(code: string) => void} onSubmit */
function createCodeForm(onSubmit) {
  const input = createElement("input", { required: true, autocomplete: "off", dir: "ltr" });
  const form = createElement(
    "form",
    { className: "code-form" },
    createElement("label", {}, translate("participant.code_prompt"), input),
    createElement("button", {}, translate("participant.use_code")),
  );
  // Otherwise Enter would also press the page's main button.
  form.onkeydown = (event) => event.stopPropagation();
  form.onsubmit = (event) => {
    event.preventDefault();
    const code = parseCode(input.value);
    if (code) onSubmit(code);
  };
  return form;
}

/**
 * Asks who the visitor is. Resolves to their code, or to undefined for a new participant.
 * @param {Player} player
 * @param {ClientState[]} sessions Those stored in this browser, the most recent first.
 * @param {boolean} isRetry Whether the previous code was unknown.
 * @returns {Promise<string | undefined>}
 */
export function requestIdentity(player, sessions, isRetry) {
  const [latest] = sessions;
  // If several people used this browser, only the code that each was given tells them apart.
  const isAmbiguous = sessions.length > 1 && Boolean(latest.nextDayAt);
  const offered = latest?.startedAt && !isAmbiguous && !isRetry ? latest : undefined;
  const buttons = [translate("participant.new_participant")];
  let text = isRetry ? translate("participant.unknown_code") : "";
  if (offered?.startedAt) {
    text = translate("participant.stored_session", { time: formatDateTime(offered.startedAt) });
    buttons.unshift(translate("participant.resume"));
  }
  return new Promise((resolve) => {
    const form = createCodeForm((code) => {
      player.panel.replaceChildren();
      document.body.dataset.state = "waiting";
      resolve(code);
    });
    player
      .showPage(translate("participant.identify_title"), text, { buttons, children: [form] })
      .then((buttonIndex) => resolve(buttonIndex === 0 ? offered?.code : undefined));
  });
}
