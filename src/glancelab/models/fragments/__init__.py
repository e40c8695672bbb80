"""Informative fragments (Ullman, Vidal-Naquet and Sali 2002)."""
