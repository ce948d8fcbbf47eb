"""Golden tests: a change of behaviour fails until the revision that governs it is raised.

`expected/` holds one JSON file per kind, with one line per entry: its revisions and its values.
`python -m tests.golden [PATTERN ...]` regenerates the entries whose names match, such as 'blurs/*'.
"""
