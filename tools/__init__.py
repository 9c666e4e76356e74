"""Data generators and benchmarks. Run each as `python -m tools.NAME` from the top of the checkout."""
