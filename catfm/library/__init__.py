"""The functions and classes that `import catfm` offers for everyday work. docs/library.md shows them."""
