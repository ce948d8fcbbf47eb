"""The runtimes that execute networks."""
