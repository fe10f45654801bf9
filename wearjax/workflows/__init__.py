"""What the commands and the Python API do, from paths in to files out."""
