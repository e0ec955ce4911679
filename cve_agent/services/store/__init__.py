"""What must be remembered between runs: results, branches and submissions."""
