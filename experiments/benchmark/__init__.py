"""wearjax and its peers, timed side by side. Run `python -m experiments.benchmark --help`."""
