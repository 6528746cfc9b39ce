"""From ConceptNet, or a user's edge list, to edges."""
