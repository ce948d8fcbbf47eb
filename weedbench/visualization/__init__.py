"""Figures of datasets and predictions."""
