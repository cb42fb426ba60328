"""Whether a database holds exactly its source: a join of the two, and a comparison."""
