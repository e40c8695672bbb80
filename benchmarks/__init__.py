"""Timings against other implementations. `python -m benchmarks [NAME ...]` runs them."""
