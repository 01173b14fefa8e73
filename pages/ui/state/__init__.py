"""Per-session state, and the widget bindings that change it."""
