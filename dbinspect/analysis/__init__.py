"""Measurements of a database, and the results that are made of them."""
