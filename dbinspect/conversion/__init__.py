"""Building a database from sources: what is kept, in what order, and how it is mended."""
