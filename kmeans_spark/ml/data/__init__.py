"""From a DataFrame to rows, and back."""
