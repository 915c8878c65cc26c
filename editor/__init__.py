"""Edit jobs in the browser, with forms, the inspector, trials and recording. The jobs app imports none of it."""
