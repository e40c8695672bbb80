"""The release, which stored files and reports name."""

__version__ = "0.1.0"
