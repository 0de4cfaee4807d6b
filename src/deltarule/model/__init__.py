"""A fitted model, from the user's cells to the answer, and its file."""
