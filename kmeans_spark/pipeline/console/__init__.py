"""What a command prints and logs."""
