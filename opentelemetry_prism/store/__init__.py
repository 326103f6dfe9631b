"""A SQLite database made from the journal by its readers, and the questions that it answers."""
