"""What must be remembered between runs: results, people's decisions, branches and submissions."""
