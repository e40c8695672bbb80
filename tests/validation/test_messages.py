from dataclasses import dataclass

import pytest

from glancelab.errors import GlancelabError
from glancelab.validation.parameters import Count, Counts, check_parameters
from glancelab.validation.settings import Settings, validate_settings


@dataclass
class ExampleModel:
    words: Count = 1
    sizes: Counts = 1


class ExampleSettings(Settings):
    words: Count = 1


def test_parameters_and_settings_explain_a_violation_identically():
    with pytest.raises(GlancelabError) as parameter_error:
        check_parameters(ExampleModel, "example", {"words": 0})
    with pytest.raises(GlancelabError) as setting_error:
        validate_settings(ExampleSettings, {"words": 0}, "a.toml", "design")
    explanation = "is not valid; it should be greater than or equal to 1."
    assert str(parameter_error.value) == f"example: words=0 {explanation}"
    assert str(setting_error.value) == f"a.toml: design.words = 0 {explanation}"


@pytest.mark.parametrize(
    ("value", "explanation"),
    [
        ("a", "it should be a valid integer, or a valid tuple."),
        ((), "it should be a valid integer, or it should have at least 1 item"),
    ],
)
def test_union_lists_the_constraint_of_each_alternative(value, explanation):
    with pytest.raises(GlancelabError, match=explanation):
        check_parameters(ExampleModel, "example", {"sizes": value})
