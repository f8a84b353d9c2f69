"""The distance d_W itself, and transport between finitely many atoms."""
