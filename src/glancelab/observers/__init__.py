"""Observers, which answer trials in place of a person, and the planning that builds on them.

To add a kind of observer, implement `protocol.Observer` in a module of its own, and select it in
`resolution.resolve_observer`.
"""
