"""The dialogs that the player opens, and the actions behind them."""
