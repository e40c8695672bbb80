"""Tables as people save them, and CSV files that are safe to open in a spreadsheet."""
