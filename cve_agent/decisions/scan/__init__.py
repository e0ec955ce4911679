"""Which advisories concern the components of a package, and how each stands there."""
