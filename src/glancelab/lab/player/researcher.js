// The researcher's page: progress, accuracy and timing, polled from the server.
/** @import { Overview, ScoringProgress } from "./types.js" */
import { createButton, createElement } from "./dom.js";
import { getEncodedToken, requestJson } from "./http.js";
import { formatPercentage, ParticipantTable, updateText } from "./participant_table.js";
import { FatalError, getErrorMessage, sleepFor } from "./utilities.js";

const POLL_INTERVAL_MS = 2000;
const REQUEST_TIMEOUT_MS = 4000;
const token = getEncodedToken();
const connectionAlert = createElement("p", { role: "alert", className: "alert" });
const actionAlert = createElement("p", { role: "alert", className: "alert" });
const header = createElement("header");
// It holds no controls, so replacing its contents cannot move the keyboard focus.
const summarySection = createElement("section");
const table = new ParticipantTable(postAction);
const participantSection = createElement(
  "section",
  { hidden: true },
  table.element,
  createElement("p", {}, createButton("Mark all as pilots", markAllAsPilots, "small")),
);
/** @type {Overview | null} */
let displayedOverview = null;
/** @type {Date | null} */
let lastUpdateTime = null;

/**
 * @param {string} route
 * @param {object} body
 */
async function postAction(route, body = {}) {
  const url = `api/${route}${route.includes("?") ? "&" : "?"}token=${token}`;
  try {
    await requestJson(url, body, REQUEST_TIMEOUT_MS);
    updateText(actionAlert, "");
  } catch (error) {
    updateText(actionAlert, `The server did not confirm that change (${getErrorMessage(error)}).`);
  }
  await refreshOverview();
}

function markAllAsPilots() {
  const numbers = displayedOverview?.people.map(({ number }) => number);
  const question =
    "Mark every run so far as a pilot? Pilots hold no slot and are excluded from analyses. " +
    "You can then stop the server and edit the design.";
  if (confirm(question)) postAction("pilots", { numbers });
}

/**
 * @param {string} href
 * @param {string} label
 */
function createLinkButton(href, label) {
  return createElement("a", { href, className: "button", target: "_blank" }, label);
}

/** @param {Overview} overview */
function showHeader({ title, paradigm, slots, preview_token, scorer_token }) {
  document.title = `Researcher: ${title}`;
  const participantUrl = new URL(".", location.href).href;
  const participantLink = createElement("a", { href: participantUrl }, participantUrl);
  const description = `${paradigm}, with ${slots} counterbalancing slot${slots === 1 ? "" : "s"}.`;
  header.replaceChildren(
    createElement("h1", {}, title),
    createElement("p", {}, `${description} Participants open `, participantLink),
    createElement(
      "div",
      { className: "row" },
      createLinkButton(`./?preview=${preview_token}`, "Preview"),
      createLinkButton(`api/download/trials.csv?token=${token}`, "Trials (CSV)"),
      createLinkButton(
        `api/download/participants-private.csv?token=${token}`,
        "Private table of ids",
      ),
      scorer_token && createLinkButton(`score?token=${scorer_token}`, "Scoring page, to pass on"),
    ),
  );
}

/** @param {Overview} overview */
function createSummaryTiles({ people, remaining_capacity }) {
  const participants = people.filter((row) => row.slot_state !== "pilot");
  /** @param {string} status */
  const countStatus = (status) => participants.filter((row) => row.status === status).length;
  /** @param {"marked" | "correct" | "timed" | "mistimed"} column */
  const sumColumn = (column) => participants.reduce((total, row) => total + row[column], 0);
  const timedCount = sumColumn("timed");
  const tiles = Object.entries({
    finished: countStatus("finished"),
    "under way": countStatus("under way") + countStatus("between days"),
    left: countStatus("left"),
    "places free": remaining_capacity,
    correct: formatPercentage(sumColumn("correct"), sumColumn("marked")),
    "exposures on time": formatPercentage(timedCount - sumColumn("mistimed"), timedCount),
  }).map(([label, value]) => createElement("div", {}, createElement("strong", {}, value), label));
  return createElement("div", { className: "tiles" }, ...tiles);
}

/** @param {ScoringProgress} scoring */
function createScoringProgress({ item_count, scorers }) {
  const lines = scorers.map(({ pseudonym, name, scored_count }) =>
    createElement(
      "p",
      {},
      createElement("progress", { value: scored_count / Math.max(item_count, 1) }),
      ` ${pseudonym} (${name}) has scored ${scored_count} of ${item_count}.`,
    ),
  );
  if (!lines.length) lines.push(createElement("p", {}, `0 of ${item_count} items are scored.`));
  return createElement("div", {}, createElement("h2", {}, "Scoring"), ...lines);
}

/** @param {Overview} overview */
function showOverview(overview) {
  if (overview.title !== displayedOverview?.title) showHeader(overview);
  const hasParticipants = overview.people.length > 0;
  const summary = createElement(
    "div",
    {},
    ...overview.warnings.map((warning) => createElement("p", { className: "note" }, warning)),
    createSummaryTiles(overview),
    overview.scoring && createScoringProgress(overview.scoring),
    createElement("h2", {}, "Participants"),
    !hasParticipants &&
      createElement("p", {}, "Nobody has taken part yet. Previews are not counted."),
  );
  if (!summary.isEqualNode(summarySection.firstChild)) summarySection.replaceChildren(summary);
  participantSection.hidden = !hasParticipants;
  table.updateRows(overview);
  displayedOverview = overview;
}

/** @param {unknown} error */
function describeConnectionError(error) {
  if (error instanceof FatalError) return error.message;
  const time = lastUpdateTime?.toLocaleTimeString();
  const age = time ? ` These figures are from ${time}.` : "";
  return `The server does not answer, so participants may be unable to go on.${age} Retrying…`;
}

async function refreshOverview() {
  try {
    showOverview(await requestJson(`api/overview?token=${token}`, undefined, REQUEST_TIMEOUT_MS));
    lastUpdateTime = new Date();
    updateText(connectionAlert, "");
  } catch (error) {
    updateText(connectionAlert, describeConnectionError(error));
  }
}

const alerts = createElement("div", { className: "alerts" }, connectionAlert, actionAlert);
const sections = [alerts, header, summarySection, participantSection];
document.body.append(createElement("main", { className: "dashboard" }, ...sections));
while (true) {
  await refreshOverview();
  await sleepFor(POLL_INTERVAL_MS);
}
