"""Which of the input's columns a model takes, and which it adds."""
