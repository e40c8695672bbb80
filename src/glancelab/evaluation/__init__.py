"""Splits, duplicate detection, repeated training and testing, and grid search."""
