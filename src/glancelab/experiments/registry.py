"""Paradigms by name. To add one, write a module in `paradigms` and list it in `PARADIGMS`."""

import pkgutil

from glancelab.errors import GlancelabError, make_unknown_name_error
lazy from glancelab.experiments.paradigm import Paradigm

PARADIGMS = {
    "masked-choice": "masked_choice:MaskedChoice",
    "dual-task": "dual_task.procedure:DualTask",
    "gist": "gist:Gist",
    "category-learning": "category_learning:CategoryLearning",
    "abx": "abx:Abx",
    "part-cuts": "part_cuts:PartCuts",
    "shape-jnd": "shape_jnd:ShapeJnd",
    "shape-learning": "shape_learning:ShapeLearning",
    "go-no-go": "go_no_go:GoNoGo",
    "same-different": "same_different:SameDifferent",
    "odd-one-out": "odd_one_out:OddOneOut",
    "rating": "rating:Rating",
    "visual-search": "visual_search:VisualSearch",
    "trial-list": "trial_list:TrialList",
}


def get_paradigm_class(name: str) -> type[Paradigm]:
    """Import the paradigm `name`, which is a key of `PARADIGMS` or "package.module:Class"."""
    if name in PARADIGMS:
        return pkgutil.resolve_name(f"glancelab.experiments.paradigms.{PARADIGMS[name]}")
    if ":" not in name:
        raise make_unknown_name_error("paradigm", name, PARADIGMS)
    try:
        paradigm_class = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise GlancelabError(f"Cannot load the paradigm {name!r}: {error}.") from error
    if not (isinstance(paradigm_class, type) and issubclass(paradigm_class, Paradigm)):
        raise GlancelabError(f"{name} is not a subclass of glancelab.experiments.Paradigm.")
    return paradigm_class
