"""Matrix products, in the arrays' own precision or of factors that are rounded to bfloat16."""

from .arrays import Namespace, Tensor


def product(xp: Namespace, A: Tensor, B: Tensor, in_bfloat16: bool) -> Tensor:
    """A B. Its sums are in the arrays' precision either way."""
    if not in_bfloat16:
        return A @ B
    if hasattr(xp, "bfloat16"):  # JAX, which hands such a product to a GPU's tensor cores.
        factors = A.astype(xp.bfloat16), B.astype(xp.bfloat16)
        return xp.matmul(*factors, precision="default", preferred_element_type=A.dtype)
    return rounded(xp, A) @ rounded(xp, B)


def rounded(xp: Namespace, x: Tensor) -> Tensor:
    """To bfloat16's eight significant bits, with ties to even."""
    fraction, exponent = xp.frexp(x)
    return xp.ldexp(xp.rint(fraction * 256), exponent - 8)
