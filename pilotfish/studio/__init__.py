"""The local web app. It presents runs, and calls what the command line calls to change them."""
