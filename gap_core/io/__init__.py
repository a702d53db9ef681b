"""Bytes to raw tables, and back: the file formats, and numbers and dates as people write them."""
