"""What the cache did: events, their totals, and a sample for review."""
