"""The protocols of both papers. docs/evaluation.md defines each figure."""
