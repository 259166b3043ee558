"""Run `python -m benchmarks` in a checkout. docs/benchmarks.md has the methods."""
