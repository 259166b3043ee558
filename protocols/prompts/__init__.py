"""From a seat's mail to a request, and from a reply to a draft."""
