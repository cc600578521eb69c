"""Text to features. Pure: nothing here knows of Redis."""
