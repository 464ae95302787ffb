"""The only code that knows `transformers`: load, tokenise, and score given vectors."""
