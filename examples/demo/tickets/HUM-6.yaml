summary: "CVE-2099-10007 sealwax: Division by zero when counting stamps [hummingbird-1]"
description: A sheet whose stamps have no width crashes stamp_count.
labels: [upstream-fix-available]
affected: true
fixed_in: 2.2.1
