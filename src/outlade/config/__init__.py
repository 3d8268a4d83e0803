"""The settings in outlade.toml."""
