"""The built-in paradigms: one module each, listed in `glancelab.experiments.registry`."""
