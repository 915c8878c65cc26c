"""The two doors to a phone, and the services behind them."""
