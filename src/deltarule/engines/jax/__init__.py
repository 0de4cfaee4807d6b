"""The equations of `network/`, compiled by JAX for a GPU or the CPU.

`programs` is what runs on the device, `compiling` compiles and keeps them, `engine` takes data
there, and `trainer` keeps members there while they train.
"""
