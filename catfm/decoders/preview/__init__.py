"""The preview repaints a layout with patches of real pictures, and needs no weights of its own."""
