"""Users' tables and market files: reading, typing, checking and writing them."""
