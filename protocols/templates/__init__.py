"""Templates and expressions, run in a sandbox with bounded work."""
