"""The functions and classes that `import catfm` offers for everyday work. docs/guides/library.md shows them."""
