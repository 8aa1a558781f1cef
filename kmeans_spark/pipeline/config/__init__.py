"""The commands' options, from flags and TOML."""
