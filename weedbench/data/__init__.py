"""Datasets: the contract, image files, scans and splits."""
