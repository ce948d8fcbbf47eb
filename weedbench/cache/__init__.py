"""The on-disk cache of stage outputs."""
