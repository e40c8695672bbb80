"""The Bayesian constellation model (Fei-Fei 2005, chapters 9 to 12)."""
