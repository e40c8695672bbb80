"""Reproductions of published studies, one module each, and the demo."""
