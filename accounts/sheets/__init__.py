"""Import, edit and export sheets: the account lists here, and the work lists of `jobs`."""
