"""Pictures of a finished run, and the page that holds them."""
