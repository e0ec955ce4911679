# People backported the fix, and the build came out after they recorded it.
summary: "CVE-2099-10001 libquill: Heap overflow in glyph table parser [hummingbird-1]"
labels: [awaiting-vex]
status: Closed
resolution: Done-Errata
resolved: 2026-04-09 09:00
fixed_in_build: libquill-2.4.1-3.1.hum1.src.rpm
affected: true
fixes: [fixes/libquill-glyph-count.patch]
comments:
  - {created: 2026-04-09 08:55, body: The backport has shipped.}
changelog:
  - {created: 2026-04-07 10:00, field: affected, to: true}
  - {created: 2026-04-07 10:00, field: fixes, to: [fixes/libquill-glyph-count.patch]}
  - {created: 2026-04-08 14:00, field: fixed_in_build, to: libquill-2.4.1-3.1.hum1.src.rpm}
  - {created: 2026-04-09 09:00, field: labels, from: [upstream-fix-available], to: [awaiting-vex]}
  - {created: 2026-04-09 09:00, field: status, from: In Progress, to: Closed}
