"""A source file as its syntax tree shows it: code, comments, definitions and conditions."""
