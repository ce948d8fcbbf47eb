"""Prediction of georeferenced rasters by windows. Every module but `header` needs the extra `geo`."""
