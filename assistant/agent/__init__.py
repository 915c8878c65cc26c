"""Run the conversation between the model and the tools."""
