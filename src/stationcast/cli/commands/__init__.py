"""One module for each command. Numerical libraries are imported inside the commands."""
