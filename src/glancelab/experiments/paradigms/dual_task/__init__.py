"""Peripheral categorisation while a central task takes attention (Fei-Fei 2005, chapters 2-3)."""
