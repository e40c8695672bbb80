"""Input and output: images, tables, stored formats and named data sets."""
