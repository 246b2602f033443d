"""What every layer may use. It imports nothing else of the package."""
