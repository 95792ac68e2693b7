"""The parameters of the functions of `red.torch`, which have PyTorch's meanings."""

from red._documentation import describe_parameters

described = describe_parameters(
    {
        "input": "A tensor.",
        "dim": "The dimension to work along. A reduction also takes None for all, and most take "
        "several.",
        "keepdim": "Whether each reduced dimension stays in the result, with an extent of 1.",
        "dtype": "The type that the input is cast to, and that the result has.",
        "out": "A tensor to write the result to, or a pair of them for a pair of results.",
        "unbiased": "True stands for a correction of 1, and False for one of 0.",
        "correction": "The divisor is the number of elements less this. By default it is 1.",
        "k": "How many elements to take from each slice.",
        "largest": "Whether to take the largest elements, and not the smallest.",
        "sorted": "Changes nothing: the result is always sorted.",
        "descending": "Whether the largest elements come first.",
        "stable": "Changes nothing: equal elements always keep their order.",
        "a": "The factor of each step: a tensor that broadcasts against b, or a number.",
        "b": "What each step adds.",
        "initial": "The state before the first step: a number, or a tensor that broadcasts to the "
        "result without `dim`.",
        "reverse": "Whether to run from the last element to the first.",
        "kind": 'The name of a reduction of `red`, such as "sum", "max" or "nanmean".',
        "labels": "An integer for each place along `dim`. A negative one is skipped.",
        "offsets": "Ascending places along `dim`. There is one segment less than offsets.",
        "size": "The number of groups. By default it is the largest label plus 1.",
        "ddof": "The divisor of a variance is the number of elements less this.",
        "normalized_shape": "The last extents of the input, over which it is normalized.",
        "num_groups": "Into how many equal groups the channels, along dimension 1, are divided.",
        "weight": "A factor for each normalized element or channel; in a loss, for each class.",
        "bias": "Is added last, and has the shape of the weight.",
        "eps": "Is added under the square root.",
        "target": "The right class of each slice, or probabilities in the shape of the input.",
        "size_average": "With `reduce`, PyTorch's older way to give `reduction`.",
        "ignore_index": "A label whose slices do not count.",
        "reduce": "See `size_average`.",
        "reduction": 'The "mean" or the "sum" of the losses, or "none" for each of them.',
        "label_smoothing": "The share of each target that is spread evenly over all classes.",
    }
)
