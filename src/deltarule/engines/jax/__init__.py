"""The equations of `network/`, compiled by JAX for a GPU or the CPU.

`programs` is what runs on the device, and `engine` takes arrays there and back.
"""
