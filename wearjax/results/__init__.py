"""The output folder: masks, rows and the report."""
