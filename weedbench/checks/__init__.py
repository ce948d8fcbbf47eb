"""Diagnostics for plugins, datasets and hardware."""
