"""Exporting a fixed design as a static jsPsych experiment that embeds the player."""

import json
import math
import shutil
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from glancelab.compute.workers import parallel_map
from glancelab.data.outputs import write_text
from glancelab.errors import GlancelabError
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.runs import Run, make_question_row
from glancelab.experiments.trials import Answer, Drawing, Page, Reply, Step, Trial
from glancelab.lab import messages
from glancelab.lab.participant_page import render_participant_page
from glancelab.lab.prerendering import encode_stimulus, list_unique_drawings
from glancelab.lab.store import JsonObject, Row, encode_json

_MIN_ORDER_COUNT = 8
_README = """Run `npm install` here, which fetches jsPsych, and put this directory on any web host.

Open index.html?order=N to give a person order N, from 0 to {last}; without it, one is drawn at
random. At the end the data are offered as a JSON file, which `glancelab analyze` reads. To send
them to your host instead, change `on_finish` in experiment.js.

A static page contains the correct answers, cannot resume after a reload, and does not replace
voided trials. `glancelab serve` has none of those limits.
"""


def _list_steps(paradigm: Paradigm, participant_number: int) -> list[Step]:
    run = Run(paradigm, participant_number % paradigm.slots, participant_number)
    steps = [run.step]
    while not run.is_finished:
        run.submit_answer(Answer(replies=[Reply() for _ in messages.get_questions(run.step)]))
        steps.append(run.step)
    return steps


def _make_orders(paradigm: Paradigm) -> list[list[Step]]:
    """Return the steps of several sessions, equally many for each counterbalancing slot."""
    if not paradigm.is_adaptive:
        order_count = math.ceil(_MIN_ORDER_COUNT / paradigm.slots) * paradigm.slots
        orders = [_list_steps(paradigm, number) for number in range(order_count)]
        if not any(isinstance(step, Page) and step.kind == "day" for step in orders[0]):
            return orders
    raise GlancelabError(
        f"{paradigm.path}: this design adapts to the answers, or spans days, so it needs "
        "`glancelab serve`. Remove its staircase, its training blocks or its second day."
    )


def _write_images(
    drawings: Sequence[Drawing], image_urls: Mapping[str, str], directory: Path
) -> dict[str, Row]:
    """Render `drawings` to their URLs under `directory`. Return their metadata by name."""

    def write_image(drawing: Drawing) -> tuple[str, Row]:
        stimulus = encode_stimulus(drawing)
        (directory / image_urls[stimulus.name]).write_bytes(stimulus.png)
        return stimulus.name, json.loads(stimulus.metadata_json)

    (directory / "images").mkdir()
    return dict(parallel_map(write_image, drawings, "Drawing", 8))


def _make_static_message(
    paradigm: Paradigm, step: Step, image_urls: Mapping[str, str], metadata: Mapping[str, Row]
) -> JsonObject:
    """Return the message for `step`, with the fields that a server would withhold."""
    text = paradigm.experiment.text
    message = messages.make_step_message(step, lambda drawing: image_urls[drawing.name], text)
    if isinstance(step, Trial):
        rows = [make_question_row(paradigm, step, question, None) for question in step.questions]
        message["rows"] = [row | metadata.get(row["stimulus"], {}) for row in rows]
        message["options"] = [question.options for question in step.questions]
        message["feedback"] = messages.make_feedback_message(step)
    elif step.kind == "end":
        # The default debriefing says that the answers are saved, which a static page cannot know.
        if step.text == text.catalog.translate("session.debrief"):
            message["text"] = text.catalog.translate("player.thanks")
        recruitment = paradigm.experiment.recruitment
        message["completion_code"] = recruitment.get_completion_code(1, is_last_day=True)
    return message


def _copy_player(directory: Path) -> None:
    with resources.as_file(resources.files("glancelab.lab")) as package:
        shutil.copytree(package / "player", directory / "player", copy_function=shutil.copyfile)
        for name in ("experiment.js", "plugin.js"):
            shutil.copyfile(package / "jspsych_page" / name, directory / name)


def write_jspsych(paradigm: Paradigm, output_directory: Path) -> None:
    """Write a static site that runs `paradigm` in jsPsych."""
    orders = _make_orders(paradigm)
    trials = [step for steps in orders for step in steps if isinstance(step, Trial)]
    study_info = messages.make_study_info(paradigm, trials) | {"orders": len(orders)}
    pages = [step for steps in orders for step in steps if isinstance(step, Page)]
    examples = [drawing for page in pages for drawing, _ in page.examples]
    drawings_by_name = {
        drawing.name: drawing for drawing in examples + list_unique_drawings(trials)
    }
    drawings = list(drawings_by_name.values())
    image_urls = {drawing.name: f"images/{index}.png" for index, drawing in enumerate(drawings)}
    metadata = _write_images(drawings, image_urls, output_directory)
    for index, steps in enumerate(orders):
        order = [_make_static_message(paradigm, step, image_urls, metadata) for step in steps]
        write_text(output_directory / "orders" / f"{index}.json", encode_json(order))
    page = render_participant_page(paradigm.experiment, is_jspsych=True)
    write_text(output_directory / "index.html", page)
    write_text(output_directory / "about.json", encode_json(study_info))
    write_text(output_directory / "README.txt", _README.format(last=len(orders) - 1))
    manifest = {"private": True, "dependencies": {"jspsych": "^8.0.0"}}
    write_text(output_directory / "package.json", json.dumps(manifest))
    _copy_player(output_directory)
