"""Start `serve` by itself when the computer starts or its user logs on, with no administrator."""
