# This one takes judgement, so without a model the agent leaves it to a person.
summary: "CVE-2099-10003 inkwell: tiny-uri: Slow parsing of long hosts [hummingbird-1]"
affected_components: [tiny-uri]
status: Closed
resolution: Not a Bug
resolved: 2026-04-14 15:20
comments:
  - {created: 2026-04-14 15:21, body: inkwell does not ship tiny-uri.}
