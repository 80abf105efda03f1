"""The training objectives, and the initialisation of their networks."""
