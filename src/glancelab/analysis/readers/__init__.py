"""Readers of trial files: one module per format, behind one protocol."""
