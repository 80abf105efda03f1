"""Checking a computer, downloading weights, and deploying."""
