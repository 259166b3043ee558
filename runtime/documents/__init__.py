"""Files to text: documents, briefs and TOML."""
