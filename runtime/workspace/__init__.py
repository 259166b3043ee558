"""A run's files: writing them, the report, and exports to a repository."""
