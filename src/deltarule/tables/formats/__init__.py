"""From a file of each format to `Cells`, whose meaning is still open."""
