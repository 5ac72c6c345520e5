"""File formats. `dispatch` recognises a file, and `services` declares the formats that are one table."""
