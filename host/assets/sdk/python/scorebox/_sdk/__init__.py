"""What the `scorebox` package offers both in the sandbox and outside it. The wheel carries this same folder."""
