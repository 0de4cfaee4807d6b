"""What a network is, and its equations.

Read in this order: architecture, activations, losses, backprop, optimizers. Muon, dropout and
the embedded input stage are extras that a first reading can skip.

This is the specification. The compiled engine is tested against it, `explain` prints it and JAX
compiles it, so the equations are pure functions over an array namespace `xp`.

Notation: a batch has N rows. A layer takes inputs x (N, D) to weighted sums u = x W + b (N, P)
and outputs z = f(u). The last layer's outputs are y (N, C), their targets t, and the loss E.
`d_name` is ∂E/∂name, and `delta` is ∂E/∂u.
"""
