"""The benchmark behind `make bench`. docs/development.md gives its method and its figures."""
