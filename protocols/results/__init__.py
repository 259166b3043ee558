"""What a debate comes to: its verdict, flags and files."""
