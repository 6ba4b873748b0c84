"""survform beside its peers, in time and peak memory: ``python -m validation.benchmarks``."""
