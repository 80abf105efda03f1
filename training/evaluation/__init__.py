"""The protocols of both papers. docs/reference.md defines each figure."""
