"""Single-file HTML exports, which need no server and no network."""
