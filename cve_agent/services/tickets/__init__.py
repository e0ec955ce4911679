"""CVE tickets and the trackers that hold them."""
