"""Patterns and materials as styles: pictures that this code draws, and prompts."""
