"""Loading files into the knowledge base."""
