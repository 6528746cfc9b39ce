"""The graph with no server, in Ladybug."""
