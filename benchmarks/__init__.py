"""Speed and accuracy benchmarks. Run one as `python -m benchmarks.NAME` from the checkout."""
