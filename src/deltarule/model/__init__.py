"""One plain record of a fitted model, and its file."""
