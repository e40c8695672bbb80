"""Landmarks from tables and TPS files."""

from glancelab.shape.landmark_files.reading import read_landmark_set, read_landmarks
from glancelab.shape.landmark_files.specimens import LandmarkSet, Specimen, select_complete

__all__ = ["LandmarkSet", "Specimen", "read_landmark_set", "read_landmarks", "select_complete"]
