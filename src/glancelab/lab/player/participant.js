// The participant's page. It joins a session, runs each step, and stores each answer in the browser
// until the server acknowledges it.
/** @import { ClientState, Feedback, JoinResponse, Session, Step, StudyInfo } from "./types.js" */
import { translate } from "./catalog.js";
import { createButton, createElement, createParagraphs, downloadJson } from "./dom.js";
import { showEndOfDay, showFinalPage } from "./final_pages.js";
import { requestJson, requestWithRetry } from "./http.js";
import { findReloadedSession, requestIdentity } from "./identification.js";
import { Player } from "./player.js";
import { SessionStore } from "./session_storage.js";
import { FatalError, generateRandomId } from "./utilities.js";

const HEARTBEAT_INTERVAL_MS = 5000;

/** Shows the offline message before there is a `Player`. */
function showOfflineAtStart() {
  const sheet = createElement(
    "div",
    { className: "sheet" },
    createElement("h1", {}, translate("participant.offline_title")),
    ...createParagraphs(translate("participant.offline")),
  );
  document.body.replaceChildren(createElement("main", { className: "panel" }, sheet));
  document.body.dataset.state = "offline";
}

const query = new URLSearchParams(location.search);
const isPreview = query.has("preview");
/** @type {StudyInfo} */
const studyInfo = await requestWithRetry("api/about", undefined, showOfflineAtStart);
const player = new Player(studyInfo);
const sessionStore = new SessionStore(studyInfo.id, isPreview);
/** @type {ClientState} */
let clientState = {};
let lastResponseTime = 0;

/** @param {ClientState} changes */
function updateClientState(changes) {
  Object.assign(clientState, changes);
  sessionStore.saveSession(clientState);
}

function downloadPendingAnswer() {
  downloadJson("unsent-answer.json", JSON.stringify(clientState.pending));
}

function showOfflinePage() {
  const children = [];
  if (clientState.pending) {
    children.push(
      createElement("p", {}, translate("participant.offline_download")),
      createButton(translate("participant.download_answer"), downloadPendingAnswer),
    );
  }
  const options = { buttons: [], children, state: "offline" };
  player.showPage(
    translate("participant.offline_title"),
    translate("participant.offline"),
    options,
  );
}

/**
 * Posts `body` until the server responds, and shows a page while it does not.
 * @template Result
 * @param {string} url
 * @param {object} body
 * @returns {Promise<Result>}
 */
async function postWithRetry(url, body) {
  const result = await requestWithRetry(url, body, showOfflinePage);
  lastResponseTime = performance.now();
  if (document.body.dataset.state === "offline") {
    player.panel.replaceChildren();
    document.body.dataset.state = "waiting";
  }
  return result;
}

/**
 * Asks to resume the session with this `code` or the link's Prolific id, or with `consent`, to enrol.
 * @param {{code?: string, consent?: string}} fields
 * @returns {Promise<JoinResponse>}
 */
function postJoinRequest(fields) {
  const tab = sessionStore.getTabId();
  const sessions = sessionStore.listSessions();
  // The server ignores the state of another participant's session.
  const memory = fields.code
    ? sessions.find(({ code }) => code === fields.code)
    : (sessions.find((session) => session.tab === tab) ?? sessions[0]);
  return postWithRetry("api/join", {
    ...fields,
    tab,
    new_tab: generateRandomId(),
    memory,
    prolific_pid: query.get("PROLIFIC_PID"),
    prolific_study: query.get("STUDY_ID"),
    prolific_session: query.get("SESSION_ID"),
    preview: query.get("preview"),
    device: `${screen.width}×${screen.height} ${navigator.userAgent}`.slice(0, 400),
  });
}

/**
 * Identifies the visitor, and resumes their session if they have one.
 * @returns {Promise<JoinResponse>}
 */
async function resumeSession() {
  if (query.get("PROLIFIC_PID")) return postJoinRequest({});
  const linkCode = query.get("code");
  if (linkCode) {
    const response = await postJoinRequest({ code: linkCode });
    if ("is_new" in response) throw new FatalError(translate("participant.unknown_link"));
    return response;
  }
  const sessions = sessionStore.listSessions();
  const reloadedSession = findReloadedSession(sessions, sessionStore.getTabId());
  if (reloadedSession) {
    const response = await postJoinRequest({ code: reloadedSession.code });
    if (!("is_new" in response)) return response;
  }
  const mayBeReturning = sessions.length > 0 || studyInfo.day_count > 1;
  if (mayBeReturning && !isPreview && !studyInfo.is_prolific) {
    let code = await requestIdentity(player, sessions, false);
    while (code) {
      const response = await postJoinRequest({ code });
      if (!("is_new" in response)) return response;
      code = await requestIdentity(player, sessions, true);
    }
  }
  return postJoinRequest({});
}

/**
 * Reports that this tab is open, unless stimuli are displayed or an answer has just shown it.
 * Returns the interval's id.
 * @param {{code: string, tab: string}} credentials
 */
function startHeartbeat(credentials) {
  addEventListener("pagehide", () => {
    const body = new Blob([JSON.stringify(credentials)], { type: "application/json" });
    navigator.sendBeacon("api/here?leaving=true", body);
  });
  return setInterval(() => {
    const isIdle = performance.now() - lastResponseTime >= HEARTBEAT_INTERVAL_MS;
    if (isIdle && document.body.dataset.state !== "showing") {
      requestJson("api/here", credentials, HEARTBEAT_INTERVAL_MS).catch(() => {});
    }
  }, HEARTBEAT_INTERVAL_MS);
}

/**
 * @param {Session} session
 * @param {boolean} isReturning
 */
async function runSession({ code, tab, step }, isReturning) {
  const stored = sessionStore.listSessions().find((session) => session.code === code);
  clientState = { code, tab, startedAt: stored?.startedAt ?? Date.now() };
  updateClientState({ begun: step.index - 1, pending: null });
  sessionStore.setTabId(tab);
  const heartbeatId = startHeartbeat({ code, tab });
  if (isReturning && step.kind === "trial") {
    await player.showPage(translate("participant.resumed_title"), translate("participant.resumed"));
  }
  let isStartOfNextDay = isReturning && step.kind === "day";
  while (
    step.kind === "trial" ||
    !(step.kind === "end" || step.wait_seconds || step.completion_code)
  ) {
    const { index } = step;
    const answer = isStartOfNextDay
      ? { replies: [] }
      : await player.runStep(step, () => updateClientState({ begun: index }));
    const submission = { code, tab, index, answer };
    updateClientState({ pending: submission });
    /** @type {{feedback: Feedback | null, step: Step}} */
    const response = await postWithRetry("api/answer", submission);
    updateClientState({ pending: null });
    if (response.feedback && step.kind === "trial") {
      await player.showFeedback(step, answer, response.feedback);
    }
    step = response.step;
    isStartOfNextDay = false;
  }
  clearInterval(heartbeatId);
  if (step.kind === "end") {
    showFinalPage(player, step);
  } else {
    updateClientState({ nextDayAt: Date.now() + 1000 * step.wait_seconds });
    requestJson("api/here?leaving=true", { code, tab }).catch(() => {});
    // A day begun by the personal link would not be tied to a submission on Prolific.
    showEndOfDay(player, step, studyInfo.is_prolific ? null : code);
  }
}

async function runStudy() {
  await player.checkDevice();
  let response = await resumeSession();
  const isReturning = !("is_new" in response);
  if (!isReturning) {
    await player.requestConsent();
    response = await postJoinRequest({ consent: generateRandomId() });
  }
  if ("final_page" in response) showFinalPage(player, response.final_page);
  else if ("step" in response) await runSession(response, isReturning);
}

document.body.replaceChildren(player.root);
try {
  await runStudy();
} catch (error) {
  player.showError(error, { onDownload: clientState.pending ? downloadPendingAnswer : undefined });
}
