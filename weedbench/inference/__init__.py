"""Tiled inference on whole images."""
