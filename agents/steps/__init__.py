"""What the lead does in a step: cue the seats, check their drafts, and deliver the turns."""
