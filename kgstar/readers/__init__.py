"""One file per input form."""
