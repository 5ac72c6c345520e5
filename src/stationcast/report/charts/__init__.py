"""Charts as Vega-Lite definitions, by what they show. `style` has their look and their common parts."""
