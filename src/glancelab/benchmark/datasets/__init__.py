"""One module per data set, with its source, licence, download, loader and protocol."""
