"""Classic models of visual recognition, fast enough to explore, on your own images."""

# Python binds a subpackage to this module on its first import. Importing the package `benchmark`
# here, before the function of that name, keeps a later import from replacing the function.
import glancelab.benchmark as _benchmark_package  # noqa: F401
from glancelab.version import __version__ as __version__
lazy from glancelab import analysis, experiments, features, models, plots, shape
lazy from glancelab.commands.analysis import analyze, compare, plan, read_trials
lazy from glancelab.commands.benchmark import benchmark
lazy from glancelab.commands.detect import detect
lazy from glancelab.commands.evaluate import evaluate
lazy from glancelab.commands.experiments import export, new_experiment, serve
lazy from glancelab.commands.features import extract_features
lazy from glancelab.commands.fit_observer import fit_observer
lazy from glancelab.commands.fixations import fixations
lazy from glancelab.commands.gaze import gaze
lazy from glancelab.commands.learn import learn
lazy from glancelab.commands.parse import parse
lazy from glancelab.commands.parts import parts
lazy from glancelab.commands.recognize import recognize
lazy from glancelab.commands.run import run
lazy from glancelab.commands.search import index, search
lazy from glancelab.commands.shapes import shapes
lazy from glancelab.commands.stimuli import make_stimuli
lazy from glancelab.compute.cache import cache_info
lazy from glancelab.compute.clusters import use_cluster
lazy from glancelab.compute.devices import use_device
lazy from glancelab.compute.progress import show_progress
lazy from glancelab.data.image_sets import read_image_set
lazy from glancelab.data.images import read_image
lazy from glancelab.errors import GlancelabError, GlancelabWarning
lazy from glancelab.models.deep.model import from_torch
lazy from glancelab.models.registry import load, make_model
lazy from glancelab.stimuli.registry import stimulus_kind
lazy from glancelab.studies.demo import demo
lazy from glancelab.studies.registry import reproduce

__all__ = [
    "GlancelabError",
    "GlancelabWarning",
    "analysis",
    "analyze",
    "benchmark",
    "cache_info",
    "compare",
    "demo",
    "detect",
    "evaluate",
    "experiments",
    "export",
    "extract_features",
    "features",
    "fit_observer",
    "fixations",
    "from_torch",
    "gaze",
    "index",
    "learn",
    "load",
    "make_model",
    "make_stimuli",
    "models",
    "new_experiment",
    "parse",
    "parts",
    "plan",
    "plots",
    "read_image",
    "read_image_set",
    "read_trials",
    "recognize",
    "reproduce",
    "run",
    "search",
    "serve",
    "shape",
    "shapes",
    "show_progress",
    "stimulus_kind",
    "use_cluster",
    "use_device",
]
