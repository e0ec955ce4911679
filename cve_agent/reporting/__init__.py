"""What leaves the agent: comments, work items, reports and VEX."""
