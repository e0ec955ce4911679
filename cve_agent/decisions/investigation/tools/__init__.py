"""The read-only tools that the model may call."""
