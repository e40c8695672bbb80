"""Each command as one Python call: it reads, computes and writes what it is asked to."""
