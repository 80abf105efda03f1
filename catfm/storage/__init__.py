"""Versioned file formats, atomic writes, caches, and access to the Hugging Face Hub."""
