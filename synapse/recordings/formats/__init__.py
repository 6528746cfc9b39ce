"""Reading each format into a `Recording`."""
