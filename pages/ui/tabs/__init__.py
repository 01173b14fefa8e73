"""The tabs that several topics share."""
