"""Where the table lies in a text file or a sheet, and which of its rows are data."""
