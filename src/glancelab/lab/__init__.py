"""The HTTP server, its database and the browser player."""
