"""What several models build on. None of these is a model."""
