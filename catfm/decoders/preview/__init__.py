"""The preview decoder: it repaints a layout with patches of real pictures, and needs no weights."""
