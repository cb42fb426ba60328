"""Records out of a database: as a folder of files, arrays, a table or a contact sheet."""
