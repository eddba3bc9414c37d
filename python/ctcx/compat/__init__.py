"""Other libraries' CTC interfaces, computed by ctcx. Import the module that you need.

A drop-in keeps its original's argument names, order, defaults, layouts and result shapes. Where an
original gives a wrong result, the drop-in gives the right one. The originals meant here are those
of torch 2.13, TensorFlow 2.22, Keras 3.16, optax 0.2.9 and transformers 5.27.

| Input to a loss | ctcx gives | Some originals give |
|---|---|---|
| a sequence that cannot be aligned | inf, and gradient 0 | a NaN gradient, or a made-up loss |
| a label that is no class, or is the blank | an error that names it | a meaningless loss |
| a length that is negative or too long | an error | no error |
| a class masked with -inf | the right loss, and a finite gradient | NaN |
| NaN past a sequence's length | the right loss, and gradient 0 there | NaN |
| no labels | the loss of the path of blanks | an error, or a wrong loss |
| float16 or bfloat16 scores | a float32 loss | an error, or a rounded loss |

NaN or +inf in a frame that counts gives its sequence NaN, even with `zero_infinity`. A bad label or
length in GPU memory gives NaN in place of an error.

Every loss also takes the `zero_infinity` and `on_invalid` of [`ctcx.ctc_loss`][ctcx.ctc_loss].
"""
