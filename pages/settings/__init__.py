"""Setting declarations, their state, and their form in links."""
