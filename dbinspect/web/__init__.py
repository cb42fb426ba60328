"""Databases as HTML: the live browser, the one-file report, and notebook cells."""
