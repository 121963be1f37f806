"""`derive`: a model's backward pass, written out as NumPy.

example     holds the inputs, and guesses which of their axes count the batch
finding     names the tensors that a function can reach, and puts them back afterwards
tracing     runs forward and backward once, with the ops in the `forms` that a student would write
writing     gives the values lines and names, and `literals` spells the constants
batches     compares the lines for two batch sizes, to write them for any
layout      makes the text, with the `helpers` that it calls and whatever needs `copying`
deriving    checks the text against autograd, and returns it as a function
"""

from .deriving import derive as derive
