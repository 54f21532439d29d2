"""A file per format. A reader is a function `(path, ReadOptions) -> Rows`."""
