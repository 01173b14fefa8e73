"""Text for display: escaping and number formats."""
