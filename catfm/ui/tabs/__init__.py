"""A module for each tab of the page."""
