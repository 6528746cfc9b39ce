"""Results as tables, a page and files."""
