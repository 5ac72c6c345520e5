"""Neural networks. JAX is imported when one is first fitted or run, not by `presets`."""
