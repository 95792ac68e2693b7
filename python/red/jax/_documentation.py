"""The parameters of the functions of `red.jax`, which have JAX's meanings."""

from red._documentation import describe_parameters

described = describe_parameters(
    {
        **dict.fromkeys(("a", "x", "operand"), "An array or a scalar."),
        "axis": "The axis to work along. Most functions also take several, or None for all.",
        "dtype": "The element type of the result.",
        "out": "Must be None, as in JAX.",
        "keepdims": "Whether each reduced axis stays in the result, with an extent of 1.",
        "initial": "A number that counts as one more element of each slice.",
        "where": "Bools that broadcast to the array. Only the elements where they are true count.",
        "promote_integers": "Whether narrow integers give a result of the default integer type.",
        "ddof": "The divisor is the number of elements less this. It cannot be traced.",
        "correction": "Another name for ddof.",
        "mean": "The mean of each slice, to use in place of the one that x has.",
        "variance": "The variance of each slice, to use in place of the one that x has.",
        "epsilon": "Is added under the square root.",
        "algorithm": '"fast" or "stable". They differ only given a `mean` and no `variance`.',
        "weight": "Multiplies the normalized values, and broadcasts to x.",
        "bias": "Is added last, and broadcasts to x.",
        "logits": "Floats, with a score for each class along `axis`.",
        "labels": "The right class of each slice.",
        "ignore_index": "A label whose slices have a loss and a gradient of 0, or None.",
        "stable": "Changes nothing: equal elements always keep their order.",
        "descending": "Whether the largest elements come first.",
        "k": "How many elements to take from each slice.",
    }
)
