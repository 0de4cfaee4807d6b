"""Ways to look into a model: explanations of a step, reports and plots."""
