"""What a clustering means, for people to read."""
