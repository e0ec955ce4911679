"""What a piece of text can show about a flaw, judged by code."""
