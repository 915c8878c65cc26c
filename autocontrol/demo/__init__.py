"""Run the product on simulated phones, in a data folder of its own."""
