"""Opening, filling and inspecting the stores that the settings select."""
