"""The command line. It imports numerical libraries only once a command runs."""
