"""The JSON messages that the player receives. A step's message never reveals the correct answer."""

import base64
from collections.abc import Callable, Sequence

from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.settings import Text
from glancelab.experiments.translation import check_translation
from glancelab.experiments.trials import Answer, Drawing, Layer, Page, Question, Step, Trial
from glancelab.lab.response_controls import check_controls, get_keys, get_labels
from glancelab.lab.store import JsonObject


def get_questions(step: Step) -> tuple[Question, ...]:
    """Return the questions of a trial, or none for a page."""
    return step.questions if isinstance(step, Trial) else ()


def make_data_url(png: bytes) -> str:
    """Return a `data:` URL that contains the image `png`."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _make_question_message(question: Question, text: Text) -> JsonObject:
    return {
        "kind": question.kind,
        "prompt": question.prompt,
        "labels": get_labels(question, text),
        "keys": get_keys(question, text),
        "colours": question.colours,
        "opens": question.opens,
        "timeout": question.timeout_ms,
        "target": next(iter(question.targets), None),
        "mask": question.mask,
        **question.extra,
    }


def _make_layer_message(layer: Layer, get_image_url: Callable[[Drawing], str]) -> JsonObject:
    message = {key: value for key, value in vars(layer).items() if key != "content"}
    if isinstance(layer.content, Drawing):
        return message | {"image": get_image_url(layer.content)}
    return message | {"text": layer.content}


def make_step_message(
    step: Step, get_image_url: Callable[[Drawing], str], text: Text
) -> JsonObject:
    """Return `step` in the form of `Step` in player/types.d.ts."""
    if isinstance(step, Page):
        examples = [
            {"image": get_image_url(drawing), "caption": caption}
            for drawing, caption in step.examples
        ]
        return vars(step) | {"examples": examples}
    return {
        "kind": "trial",
        "begins": step.begins,
        "background": step.background,
        "layers": [_make_layer_message(layer, get_image_url) for layer in step.layers],
        "questions": [_make_question_message(question, text) for question in step.questions],
    }


def resolve_option_indices(step: Step, answer: Answer) -> Answer:
    """Return `answer` with each option index replaced by its name, which the player lacks."""
    replies = []
    for question, reply in zip(get_questions(step), answer.replies, strict=False):
        options = {str(index): option for index, option in enumerate(question.options)}
        if options and reply.response is not None:
            if reply.response not in options:
                raise GlancelabError(f"Response {reply.response!r} is not the index of an option.")
            reply = reply.model_copy(update={"response": options[reply.response]})
        replies.append(reply)
    return answer.model_copy(update={"replies": replies})


def make_feedback_message(trial: Trial) -> JsonObject | None:
    """Return the index of each question's correct option. Send it only after storing the answer."""
    correct_indices = [
        question.options.index(question.truth) if question.truth in question.options else None
        for question in trial.questions
    ]
    if trial.feedback == "none" or all(index is None for index in correct_indices):
        return None
    return {"style": trial.feedback, "right": correct_indices}


def _accompanies_stimulus(question: Question, trial: Trial) -> bool:
    """Return whether `question` shows controls while a layer other than a mask is visible."""
    if question.kind not in ("choice", "cuts") and not question.prompt:
        return False
    names = {*question.targets, *question.samples.values()}
    return trial.feedback == "lesson" or any(
        layer.end is None or (layer.name in names and sum(layer.end) > sum(question.opens))
        for layer in trial.layers
    )


def _make_largest_controls(trials: Sequence[Trial], text: Text) -> JsonObject | None:
    """Return the longest prompt and the most buttons that are shown together with a stimulus."""
    questions = [
        question
        for trial in trials
        for question in trial.questions
        if _accompanies_stimulus(question, trial)
    ]
    if not questions:
        return None
    largest = max(questions, key=lambda question: len("    ".join(get_labels(question, text))))
    return {
        "kind": largest.kind,
        "prompt": max((question.prompt for question in questions), key=len),
        "labels": get_labels(largest, text) or ["…"],
        "keys": get_keys(largest, text),
        "colours": largest.colours,
    }


def make_study_info(paradigm: Paradigm, trials: Sequence[Trial]) -> JsonObject:
    """Check the language, keys and labels, and return what the player needs before any step.

    `extent` is the largest horizontal and vertical eccentricity of any layer's edge, in degrees.
    """
    layers = [layer for trial in trials for layer in trial.layers]
    max_x = max((abs(layer.x) + layer.width / 2 for layer in layers), default=1)
    max_y = max((abs(layer.y) + (layer.height or layer.width) / 2 for layer in layers), default=1)
    experiment = paradigm.experiment
    text = experiment.text
    questions = [question for trial in trials for question in trial.questions]
    press_keys = (get_keys(question, text)[0] for question in questions if question.kind == "press")
    try:
        check_translation(experiment)
        check_controls(questions, text)
    except GlancelabError as error:
        raise GlancelabError(f"{paradigm.path}: {error}") from None
    return {
        "title": text.catalog.translate_default("session.title", experiment.title),
        "consent": text.catalog.translate_default("session.consent", text.consent),
        "display": experiment.display.model_dump(),
        "extent": [float(max_x), float(max_y)],
        "press_key": next(press_keys, None),
        "controls": _make_largest_controls(trials, text),
    }
