"""`check`: findings from measurements, a file for each family of rules."""
