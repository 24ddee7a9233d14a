"""The generic Python component. `app` holds its exports; a payload makes it one author's plugin."""
