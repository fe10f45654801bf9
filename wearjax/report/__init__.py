"""The offline HTML page and its figures."""
