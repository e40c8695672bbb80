"""The entries of the analysis registry, by topic."""
