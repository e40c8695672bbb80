// The scorer's page: a description beside an image, and a tree of attribute checkboxes.
/** @import { Child } from "./dom.js" */
/** @import { ScoringItem } from "./types.js" */
import { createButton, createElement } from "./dom.js";
import { getEncodedToken, requestWithRetry } from "./http.js";
import { getErrorMessage, sleepFor } from "./utilities.js";

const INSTRUCTIONS =
  "Tick what the text describes. Then tick “accurate” wherever it is true of the picture.";
const REVISION_NOTE = "You have scored this one. Saving replaces your earlier marks.";
const DOUBLE_CLICK_MS = 500;
const view = createElement("fieldset");
const errorAlert = createElement("p", { role: "alert", className: "alert" });

/** @param {string} path An attribute, such as "outdoor/man-made/street". */
function createAttributeNode(path) {
  const described = createElement("input", { type: "checkbox" });
  const accurate = createElement("input", { type: "checkbox" });
  const describedLabel = createElement("label", {}, described, ` ${path.split("/").at(-1)}`);
  const accurateLabel = createElement(
    "label",
    { hidden: true, className: "accurate" },
    accurate,
    " accurate",
  );
  const childList = createElement("ul", { hidden: true });
  described.onchange = () => {
    accurateLabel.hidden = !described.checked;
    childList.hidden = !described.checked;
    accurate.checked = false;
    const checkedDescendants = [...childList.querySelectorAll("input")].filter(
      (box) => box.checked,
    );
    for (const checkbox of checkedDescendants) checkbox.click();
  };
  const listItem = createElement("li", {}, describedLabel, accurateLabel, childList);
  return { path, described, accurate, childList, listItem };
}

/** @param {ScoringItem} item Each of its `attributes` comes after its parent. */
function createAttributeTree({ attributes, described, accurate }) {
  const root = createElement("ul", { className: "tree" });
  const nodes = attributes.map(createAttributeNode);
  /** @type {Map<string, HTMLUListElement>} */
  const childListsByPath = new Map();
  for (const { path, listItem, childList } of nodes) {
    const parentPath = path.split("/").slice(0, -1).join("/");
    (childListsByPath.get(parentPath) ?? root).append(listItem);
    childListsByPath.set(path, childList);
  }
  for (const node of nodes.filter(({ path }) => described.includes(path))) {
    node.described.checked = true;
    node.described.dispatchEvent(new Event("change"));
    node.accurate.checked = accurate.includes(node.path);
  }
  const getSelection = () => ({
    described: nodes.filter((node) => node.described.checked).map((node) => node.path),
    accurate: nodes.filter((node) => node.accurate.checked).map((node) => node.path),
  });
  return { root, getSelection };
}

/**
 * @param {string} scorer
 * @param {ScoringItem} scoringItem
 */
function showItem(scorer, scoringItem) {
  const { left: remainingCount, previous, item, text, image } = scoringItem;
  const backButton = createButton("Back", () => submitRequest({ scorer, show: previous }));
  backButton.disabled = !previous;
  if (!item) {
    showView("All scored", createElement("p", {}, "Thank you."), backButton);
    return;
  }
  const tree = createAttributeTree(scoringItem);
  const saveScore = () => submitRequest({ scorer, item, ...tree.getSelection() });
  const stimulusColumn = createElement(
    "div",
    {},
    createElement("img", { src: image, alt: "" }),
    createElement("blockquote", { dir: "auto" }, text),
  );
  const saveButton = createButton("Save, and next", saveScore, "main");
  const formColumn = createElement(
    "div",
    {},
    createElement("p", {}, INSTRUCTIONS),
    tree.root,
    createElement("div", { className: "row" }, saveButton, backButton),
  );
  showView(
    `${remainingCount} to score`,
    scoringItem.is_scored && createElement("p", { className: "note" }, REVISION_NOTE),
    createElement("div", { className: "two-columns" }, stimulusColumn, formColumn),
  );
}

/**
 * @param {string} title
 * @param {...Child} children
 */
function showView(title, ...children) {
  const heading = createElement("h1", { tabIndex: -1 }, title);
  view.replaceChildren(createElement("div", {}, heading, ...children));
  heading.focus();
}

/**
 * Sends a `ScoreRequest` (see scoring.py) until the server responds, and shows the item it returns.
 * @param {{scorer: string, item?: string, show?: string | null}} request
 */
async function submitRequest(request) {
  const showOffline = () => {
    errorAlert.textContent = "The server does not answer. Retrying…";
  };
  // No input counts until the next item has been visible for longer than a double click takes.
  view.disabled = true;
  try {
    const url = `api/score?token=${getEncodedToken()}`;
    showItem(request.scorer, await requestWithRetry(url, request, showOffline));
    errorAlert.textContent = "";
  } catch (error) {
    errorAlert.textContent = `Not saved. ${getErrorMessage(error)}`;
  }
  await sleepFor(DOUBLE_CLICK_MS);
  view.disabled = false;
}

function showNameForm() {
  const nameInput = createElement("input", { maxLength: 60, required: true });
  const form = createElement(
    "form",
    {},
    createElement(
      "p",
      {},
      createElement("label", {}, "Your name, the same each time: ", nameInput),
    ),
    createElement("button", { className: "main" }, "Begin"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    if (nameInput.value.trim()) submitRequest({ scorer: nameInput.value });
  };
  showView(document.title, form);
  nameInput.focus();
}

document.title = "Scoring descriptions";
const alerts = createElement("div", { className: "alerts" }, errorAlert);
document.body.append(createElement("main", { className: "dashboard" }, alerts, view));
showNameForm();
