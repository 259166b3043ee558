"""One debate at the terminal: preflight, progress and gates."""
