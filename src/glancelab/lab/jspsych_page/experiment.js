// Runs one of the exported step orders in jsPsych, and offers the data as a download.
/** @import { PageStep, StudyInfo } from "./player/types.js" */
/** @import { StaticStep } from "./types.js" */
import { translate } from "./player/catalog.js";
import { downloadJson } from "./player/dom.js";
import { Player } from "./player/player.js";
import { generateRandomId } from "./player/utilities.js";

/** @param {string} url */
async function fetchJson(url) {
  const response = await fetch(url);
  return response.json();
}

/** @type {StudyInfo & {orders: number}} */
const studyInfo = await fetchJson("about.json");
const player = new Player(studyInfo);
const observer = `p${generateRandomId().slice(0, 10)}`;

/** Returns the order that the URL requests, or a random one. */
function selectOrder() {
  const requested = Number.parseInt(new URLSearchParams(location.search).get("order") ?? "", 10);
  if (requested >= 0) return requested % studyInfo.orders;
  return Math.floor(Math.random() * studyInfo.orders);
}

async function runExperiment() {
  await player.checkDevice();
  // Imported here, because it fails if jsPsych is not installed.
  const { GlancelabPlugin } = await import("./plugin.js");
  const order = selectOrder();
  /** @type {StaticStep[]} */
  const steps = await fetchJson(`orders/${order}.json`);
  const finalPage = /** @type {PageStep} */ (steps.pop());
  await player.requestConsent();

  const jsPsych = jsPsychModule.initJsPsych({
    on_finish() {
      const downloadData = () => downloadJson(`${observer}.json`, jsPsych.data.get().json());
      const text = `${finalPage.text}\n\n${translate("player.send_file")}`;
      document.body.append(player.root);
      player.showFinalPage({ ...finalPage, text }, { onDownload: downloadData });
      downloadData();
    },
  });
  const observerColumns = { observer, observer_kind: "person", order };
  const parameters = { type: GlancelabPlugin, getPlayer: () => player, observerColumns };
  await jsPsych.run(steps.map((step) => ({ ...parameters, step })));
}

document.body.append(player.root);
try {
  await runExperiment();
} catch (error) {
  document.body.append(player.root);
  player.showError(error);
}
