"""The built-in problems. Each is a function that returns a `Problem`."""
