"""From a file as it was saved, pasted or logged to code that runs, with the file's own line numbers."""
