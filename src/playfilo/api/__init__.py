"""Where the parts are put together, for programs and for our own command line."""
