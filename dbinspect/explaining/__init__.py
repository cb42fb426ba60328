"""`dump --decode` and `decode`: every byte of a value explained, as text or as JSON."""
