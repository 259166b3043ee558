"""The readers of Word, Excel and PowerPoint files."""
