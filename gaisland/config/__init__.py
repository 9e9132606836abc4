"""Configs: reading them, checking them, and filling in their defaults."""
