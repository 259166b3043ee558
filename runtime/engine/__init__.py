"""From options to a run, and the ways to advance one: start, resume, replay and fork."""
