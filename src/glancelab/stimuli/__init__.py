"""Image generators, degradations and masks."""
