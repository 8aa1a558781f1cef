"""A frozen value for each kind of model. It scores rows, and names the keys that it saves."""
