"""Run `python -m benchmarks` in a checkout. docs/measurements.md has the methods."""
