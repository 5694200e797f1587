"""Real `stepwatch run` processes under seeded faults: `python -m tests.faults`. docs/development.md has the method."""
