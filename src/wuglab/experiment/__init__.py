"""A study on a model: the plan, its checks and cost, and the work for each contrast."""
