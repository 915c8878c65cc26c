"""Turn an exploration into a draft, a recipe or a repair."""
