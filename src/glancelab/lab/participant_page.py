"""The participant's HTML page, which embeds the strings that the browser needs."""

from importlib import resources

lazy import jinja2

from glancelab.experiments.catalog import get_shipped_strings
from glancelab.experiments.settings import Experiment

# Other sections, such as the debriefing's, reach the browser only within steps.
_BROWSER_SECTIONS = ("player.", "participant.")


def render_participant_page(experiment: Experiment, *, is_jspsych: bool = False) -> str:
    """Return the page in the language of `experiment`, for the lab or for a jsPsych export."""
    catalog = experiment.text.catalog
    keys = [key for key in get_shipped_strings() if key.startswith(_BROWSER_SECTIONS)]
    source = resources.files("glancelab.lab").joinpath("pages", "participant.html")
    return jinja2.Template(source.read_text(encoding="utf-8"), autoescape=True).render(
        language=catalog.language,
        direction=experiment.text.direction or catalog.get_direction(),
        title=catalog.translate_default("session.title", experiment.title),
        strings={key: catalog.get_entry(key) for key in keys},
        is_jspsych=is_jspsych,
    )
