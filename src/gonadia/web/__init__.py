"""The pages in the browser: `gonadia review`, and `gonadia app`, which puts the whole job around it."""
