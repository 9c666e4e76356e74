"""--derive and --where: expressions in DuckDB's SQL, over rows whose text is typed exactly."""
