"""A sliding-window detector."""
