"""What the experiment is: typed, validated, and free of torch."""
