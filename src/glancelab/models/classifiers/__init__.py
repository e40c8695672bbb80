"""Classifiers of feature vectors. Each keeps only plain arrays, so that it can be stored."""
