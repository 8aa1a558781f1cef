"""Starting Spark for a command."""
