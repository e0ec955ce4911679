"""The packaging repository and its lookaside caches."""
