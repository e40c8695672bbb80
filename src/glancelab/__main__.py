"""Entry point of `python -m glancelab`."""

from glancelab.cli import main

main()
