"""The only code that knows `transformers`. It knows nothing of studies or their settings."""
