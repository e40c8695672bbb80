import json
import re
import tomllib
from pathlib import Path

import pytest
from designs import write_experiment

import glancelab as gl
from glancelab.errors import GlancelabWarning
from glancelab.experiments import read_experiment
from glancelab.experiments.catalog import (
    SHIPPED_LANGUAGES,
    Catalog,
    check_override,
    find_placeholders,
    get_shipped_strings,
)
from glancelab.experiments.runs import Run
from glancelab.experiments.settings import Text
from glancelab.experiments.trials import Answer
from glancelab.observers.simulated import SimulatedObserver, Simulation

SUFFIXES = (".py", ".js", ".html")


@pytest.mark.parametrize("language", SHIPPED_LANGUAGES)
def test_every_language_has_the_english_keys_and_placeholders(language):
    english = get_shipped_strings()
    strings = get_shipped_strings(language)
    assert strings.keys() == english.keys()
    for key, entry in strings.items():
        check_override(key, entry)
        assert find_placeholders(entry) == find_placeholders(english[key]), key


def test_every_key_in_the_source_exists_and_every_player_string_is_used():
    package_directory = Path(gl.__file__).parent
    paths = [
        *(package_directory / "experiments").rglob("*.py"),
        *(path for path in (package_directory / "lab").rglob("*.*") if path.suffix in SUFFIXES),
    ]
    source = "".join(path.read_text("utf-8") for path in paths)
    keys = get_shipped_strings().keys()
    assert set(re.findall(r'translate(?:_default)?\(\s*"(\w+\.\w+)"', source)) <= keys
    templates = re.findall(r'["`](player\.[\w${}#.]*)["`]', source)
    patterns = [re.sub(r"\$\{.*?\}", "[a-z]+", template) for template in templates]
    player_keys = [key for key in keys if key.startswith("player.")]
    assert [key for key in player_keys if not re.fullmatch("|".join(patterns), key)] == []


@pytest.mark.parametrize(
    ("language", "count", "expected"),
    [("en", 1, "1 point"), ("en", 0, "0 points"), ("fr", 0, "0 point"), ("de-AT", 2, "2 Punkte")],
)
def test_a_count_selects_the_plural_form(language, count, expected):
    assert Catalog(language).translate("player.points", count=count) == expected


def test_a_supplied_language_has_its_own_plural_rules_and_direction():
    forms = {"one": "{count} punkt", "few": "{count} punkty", "other": "{count} punktów"}
    catalog = Catalog("pl", {"player.points": forms})
    texts = [catalog.translate("player.points", count=count) for count in (1, 22, 25)]
    assert texts == ["1 punkt", "22 punkty", "25 punktów"]
    directions = [Catalog(language).get_direction() for language in ("pl", "ar", "fa-IR", "qaa")]
    assert directions == ["ltr", "rtl", "rtl", "ltr"]


def test_only_a_text_with_its_default_value_is_translated():
    catalog = Catalog("de")
    assert catalog.translate_default("session.consent", Text().consent).startswith("Wir laden")
    assert catalog.translate_default("session.debrief", Text().debrief).startswith("Vielen Dank")
    assert catalog.translate_default("session.consent", "Our form.") == "Our form."


def test_an_unquoted_dotted_key_overrides_a_string():
    text = Text(**tomllib.loads('[strings]\nplayer.continue = "Next {"'))
    assert text.catalog.translate("player.continue") == "Next {"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ({"strings": {"player.contine": "Next"}}, "player.continue"),
        ({"strings": {"player.sit_at": "{cm}"}}, r"no placeholder \{cm\}; it has \{distance\}"),
        ({"strings": {"player.done": {"other": "x"}}}, "must be one text"),
        ({"strings": {"player.points": {"one": "x"}}}, "needs the plural form other"),
        ({"language": "German"}, "a language tag such as"),
        ({"keys": ["left", "j"]}, "one character, or one of space"),
    ],
)
def test_an_invalid_text_setting_is_refused(tmp_path, text, message):
    with pytest.raises(gl.GlancelabError, match=message):
        write_experiment(tmp_path, "shape-jnd", text=text)


def test_a_new_file_in_another_language_lists_the_strings_to_translate(tmp_path):
    path = write_experiment(tmp_path, "part-cuts", text__language="ar", count=1)
    strings = tomllib.loads(path.read_text("utf-8"))["text"]["strings"]
    assert strings["player.continue"] == "Continue" and "part_cuts.prompt" in strings
    assert "gist.prompt" not in strings
    with pytest.raises(gl.GlancelabError, match="has no translations"):
        gl.export(path, tmp_path / "site", jspsych=True)
    path.write_text(path.read_text("utf-8").replace('"Continue"', '"</script>تابع"'), "utf-8")
    with pytest.warns(GlancelabWarning, match="strings are shown in English"):
        gl.export(path, tmp_path / "site", jspsych=True)
    page = (tmp_path / "site" / "index.html").read_text("utf-8")
    assert '<html lang="ar" dir="rtl">' in page
    embedded_strings = json.loads(re.search(r'id="strings">(.*?)</script>', page)[1])
    assert embedded_strings["player.continue"] == "</script>تابع"


@pytest.mark.parametrize("paradigm", ["dual-task", "category-learning", "shape-learning"])
def test_the_language_does_not_change_the_data(tmp_path, paradigm):
    tables = []
    for language in ("en", "zh"):
        (tmp_path / language).mkdir()
        settings = {"text.language": language, "blocks.catch_trials": 1}
        path = write_experiment(tmp_path / language, paradigm, **settings)
        tables.append(gl.run(path, "simulated", settings={"people": 1}))
    assert tables[0].equals(tables[1])


def test_the_second_day_repeats_the_instructions(tmp_path):
    paradigm = read_experiment(write_experiment(tmp_path, "category-learning", experiment=3))
    observer = SimulatedObserver(paradigm, Simulation(), 0)
    run = Run(paradigm, 0, 0)
    instructions = run.step.text
    while getattr(run.step, "kind", None) != "day":
        run.submit_answer(observer.answer_step(run.step))
    run.submit_answer(Answer())
    assert run.step.text.endswith(instructions) and "A hint" in instructions
