# The package had the fix a month before the ticket was decided.
summary: "CVE-2099-10002 inkwell: Path traversal when unpacking a cartridge [hummingbird-1]"
status: Closed
resolution: Done-Errata
resolved: 2026-04-10 11:30
fixed_in_build: inkwell-1.8.0-2.1.hum1.src.rpm
affected: true
fixes: [fixes/inkwell-traversal.patch]
changelog:
  - {created: 2026-04-07 10:00, field: affected, to: true}
  - {created: 2026-04-07 10:00, field: fixes, to: [fixes/inkwell-traversal.patch]}
  - {created: 2026-04-10 11:00, field: fixed_in_build, to: inkwell-1.8.0-2.1.hum1.src.rpm}
