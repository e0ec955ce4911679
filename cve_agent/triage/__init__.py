"""The vulnerability knowledge base and the priority formula."""
