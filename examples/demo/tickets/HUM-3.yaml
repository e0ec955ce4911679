summary: "CVE-2099-10003 blotter: Integer overflow in page allocation [hummingbird-1]"
description: Large page dimensions wrap around, so too little memory is allocated.
labels: [upstream-fix-available]
affected: true
fixes:
  - fixes/blotter-page-size.patch
