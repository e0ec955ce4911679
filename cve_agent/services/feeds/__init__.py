"""Public vulnerability data: NVD, KEV, EPSS, OSV and CVE records."""
