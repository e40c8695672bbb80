"""Gaze samples from eye trackers' files. Each format is one module behind `GazeReader`."""

from glancelab.shape.gaze_files.loading import load_gaze, read_gaze
from glancelab.shape.gaze_files.protocol import Recording

__all__ = ["Recording", "load_gaze", "read_gaze"]
