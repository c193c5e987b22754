"""Tables, views and queries of a database, read as Arrow."""
