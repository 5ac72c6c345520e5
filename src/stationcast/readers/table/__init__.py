"""The shared table reader: finds a header, works out the columns, and parses dates and numbers."""
