"""How a column's values are written, and reading them."""
