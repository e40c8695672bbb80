"""The tables, figures and pages of the studies, one module each."""
