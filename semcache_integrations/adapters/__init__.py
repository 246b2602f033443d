"""What both adapters need, and the core does not. It imports neither framework."""
