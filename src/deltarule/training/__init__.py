"""The epoch loop, and the small drivers of L-BFGS and the perceptron."""
