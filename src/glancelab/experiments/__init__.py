"""Experiment files, paradigms, trials and staircases."""

lazy from glancelab.experiments.file import read_experiment
lazy from glancelab.experiments.paradigm import Paradigm
lazy from glancelab.experiments.person import Person
lazy from glancelab.experiments.settings import Settings, setting
lazy from glancelab.experiments.staircases import Staircase
lazy from glancelab.experiments.trials import Drawing, Layer, Question, Trial

__all__ = [
    "Drawing",
    "Layer",
    "Paradigm",
    "Person",
    "Question",
    "Settings",
    "Staircase",
    "Trial",
    "read_experiment",
    "setting",
]
