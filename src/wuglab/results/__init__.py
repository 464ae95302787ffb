"""The results folder: write, resume, load."""
