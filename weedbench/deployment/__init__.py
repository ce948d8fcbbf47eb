"""Bundles, and prediction on new images."""
