"""The Python API, which the CLI also calls. Each function imports its dependencies when it runs."""
