"""`gonadia app`: the whole job in the browser, as a thin layer over `gonadia.api` and the review."""
