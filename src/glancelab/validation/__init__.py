"""Constrained parameter types and settings, with one error formatter."""
