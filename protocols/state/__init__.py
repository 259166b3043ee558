"""Where a debate stands, what comes next, who writes to whom, and who sees what."""
