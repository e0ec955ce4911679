summary: "CVE-2099-10005 libquill: Division by zero in kerning [hummingbird-1]"
description: A font with a scale of zero crashes quill_kerning.
labels: [upstream-fix-available]
affected: true
fixes:
  - fixes/libquill-zero-scale.patch
