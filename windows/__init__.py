"""Build the zip for Windows. None of this is part of the product."""
