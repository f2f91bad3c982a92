"""What stands between a core and the pins of a board: a UART, and the configuration flash."""
