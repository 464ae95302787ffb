"""Numbers from vectors."""
