"""The step editor: forms, the inspector, trials and recording."""
