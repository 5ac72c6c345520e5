"""Climate indices, the user's own series and outside forecasts."""
