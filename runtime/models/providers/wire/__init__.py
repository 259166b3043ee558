"""The wire formats. Each builds a request's body, and a reply from the events of a stream."""
