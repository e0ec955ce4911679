summary: "EMBARGOED CVE-2099-10004 inkwell: Not public yet [hummingbird-1]"
labels: [cve-needs-attention]
security_level: Embargoed Security Issue
