"""Show account lists and accounts in the panel."""
