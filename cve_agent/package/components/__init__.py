"""What a package holds of other projects, and the two proofs that rest on it."""
