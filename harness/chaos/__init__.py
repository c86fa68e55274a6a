"""Real processes draw IDs and counter values while everything around them fails."""
