"""Runs models on one group of stations. Every engine calls these functions."""
