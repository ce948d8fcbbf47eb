"""Planning and execution of benchmark runs."""
