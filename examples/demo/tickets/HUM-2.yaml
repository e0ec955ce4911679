summary: "CVE-2099-10002 inkwell: Path traversal when unpacking a cartridge [hummingbird-1]"
description: A member named with .. is written outside the target folder.
labels: [upstream-fix-available]
affected: true
fixes:
  - fixes/inkwell-traversal.patch
