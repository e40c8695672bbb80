// A typed description.
/** @import { ResponseHandler } from "../types.js" */
import { translate } from "../catalog.js";
import { createButton, createElement } from "../dom.js";

/** @type {ResponseHandler} */
export function collectText(question, { panel, submitResponse }) {
  const textArea = createElement("textarea", { rows: 6, maxLength: 10000, id: "description" });
  const submitButton = createButton(
    translate("player.submit_text"),
    (event) => submitResponse(textArea.value.trim(), event.timeStamp),
    "main",
  );
  submitButton.disabled = true;
  textArea.oninput = () => {
    submitButton.disabled = !textArea.value.trim();
  };
  textArea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submitButton.click();
  });
  const label = createElement(
    "label",
    { htmlFor: textArea.id },
    question.prompt,
    " ",
    translate("player.text_hint"),
  );
  panel.replaceChildren(
    createElement("div", { className: "sheet" }, label, textArea, submitButton),
  );
  textArea.focus();
  return { getPartialResponse: () => textArea.value };
}
