"""The commands, each a function of its own name.

Every module loads at every start, so a command imports what is heavy inside its function. It
reports a user's mistake by raising `ValueError`, `OSError` or, for a missing extra, `ImportError`.
"""
