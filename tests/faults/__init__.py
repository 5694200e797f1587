"""Real `stepwatch run` processes under seeded faults: `python -m tests.faults`. docs/reliability.md has the method."""
