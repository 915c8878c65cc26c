"""Import phones, jobs and done marks from the older system."""
