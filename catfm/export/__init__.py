"""Results and findings as files: pictures, animations, figures, tables and sheets."""
