"""A cluster lab of real programs on loopback, for the tests, the benchmark and the demo. See docs/development.md."""
