summary: "CVE-2099-10004 libquill1: Heap overflow in glyph table parser [hummingbird-1]"
status: Closed
resolution: Won't Do
resolved: 2026-04-07 10:30
comments:
  - {created: 2026-04-07 10:30, body: libquill1 has reached its end of life.}
