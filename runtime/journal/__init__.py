"""The journal: an append-only, self-contained record from which a run can be rebuilt."""
