"""Plot components that several topics add to their scenes."""
