"""Scoring of other programs' predictions."""
