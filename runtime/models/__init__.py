"""Language models: providers, and everything that stands between them and a debate."""
