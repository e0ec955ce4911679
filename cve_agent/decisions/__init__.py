"""From a ticket's facts to its verdict."""
