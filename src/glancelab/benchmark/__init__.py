"""Published human data sets, and the scoring of models against them."""
