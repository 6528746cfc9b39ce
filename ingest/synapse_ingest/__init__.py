"""From files to the graph store: ConceptNet, edge lists and caption corpora."""
