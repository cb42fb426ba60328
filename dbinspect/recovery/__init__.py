"""Getting records out of a damaged store."""
