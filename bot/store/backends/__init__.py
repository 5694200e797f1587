"""The stores that the state can live in: SQLite and Redis."""
