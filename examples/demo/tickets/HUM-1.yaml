summary: "CVE-2099-10001 libquill: Heap overflow in glyph table parser [hummingbird-1]"
description: A font with a large glyph count makes quill_read_glyphs write past its table.
labels: [upstream-fix-available]
affected: true
fixes:
  - fixes/libquill-glyph-count.patch
