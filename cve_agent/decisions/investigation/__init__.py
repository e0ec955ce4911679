"""A bounded model investigation whose claims are checked by code."""
