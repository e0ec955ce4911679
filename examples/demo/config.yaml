# Every package, CVE and patch in this workspace is invented, so there is nothing to look up.
discovery:
  sources: []
remedy:
  packages:
    sealwax: update-first
