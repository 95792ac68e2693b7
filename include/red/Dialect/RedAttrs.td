// Attributes: the enumerations, the combiner and the schedules.

#ifndef RED_DIALECT_REDATTRS_TD
#define RED_DIALECT_REDATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "red/Dialect/RedBase.td"

class Red_EnumAttr<EnumInfo info, string mnemonic>
    : EnumAttr<Red_Dialect, info, mnemonic> {
  let assemblyFormat = "`<` $value `>`";
}

def Red_KindAttr : Red_EnumAttr<Red_Kind, "kind">;
def Red_NanPolicyAttr : Red_EnumAttr<Red_NanPolicy, "nan">;
def Red_TieAttr : Red_EnumAttr<Red_Tie, "tie">;
def Red_MaskedAttr : Red_EnumAttr<Red_Masked, "masked">;
def Red_QuantileMethodAttr : Red_EnumAttr<Red_QuantileMethod, "quantile_method">;
def Red_NormAttr : Red_EnumAttr<Red_Norm, "norm">;
def Red_FormAttr : EnumAttr<Red_Dialect, Red_Form, "form">;

class Red_Attr<string name, string attrMnemonic> : AttrDef<Red_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Red_CombinerAttr : Red_Attr<"Combiner", "combiner"> {
  let summary = "What is computed of each slice (internal)";
  let genVerifyDecl = 1;
  let description = [{
    A kind with its clauses and its three element types, and nothing about
    shapes. The public ops and the internal ones share its type rules. For the
    sake of raised ops, it also offers `bit_and`, `bit_or` and `bit_xor`, and a
    `sum` or `prod` that rounds to `f16` or `bf16` at each step.

    With `with_element`, `argmin` and `argmax` also give the element that won,
    which is an `f32`, an `f64` or an integer wider than `i1`. The extents are
    then not checked, and an empty slice gives any values. `sum_and_count` gives
    a sum, and the elements of the slice as an `f64`.

    With `partial`, the results are the fields of the slice's
    [state](states.md#the-layout), and an empty slice is no error.

    ```mlir
    #red.combiner<mean, input = f16, acc = f32, result = f16, nan = ignore>
    ```
  }];
  let parameters = (ins
    EnumParameter<Red_Kind>:$kind,
    "::mlir::Type":$input,
    "::mlir::Type":$acc,
    "::mlir::Type":$result,
    DefaultValuedParameter<"bool", "false">:$is_unsigned,
    DefaultValuedParameter<"NanPolicy", "NanPolicy::Propagate">:$nan,
    DefaultValuedParameter<"Tie", "Tie::First">:$tie,
    OptionalParameter<"::mlir::FloatAttr">:$correction,
    DefaultValuedParameter<"bool", "false">:$with_element,
    DefaultValuedParameter<"bool", "false">:$partial
  );
  let assemblyFormat = [{
    `<` $kind `,`
    struct($input, $acc, $result, $is_unsigned, $nan, $tie, $correction,
           $with_element, $partial) `>`
  }];
  let extraClassDeclaration = [{
    KindInfo getInfo() const { return describe(getKind()); }
    /// Whether the result is a position.
    bool findsPosition() const;
    /// Whether the result is the same in any order of the elements.
    bool isExact() const;
    /// Whether larger values win. For the kinds that select.
    bool prefersLarger() const;
    /// Whether the input can hold NaNs and they count as absent.
    bool ignoresNan() const;
    /// Whether integers extend with zeros: under `unsigned`, and for `i1`.
    bool zeroExtends() const;
    double getCorrectionValue() const;
    /// The element, as a `type`, that changes no result: a NaN if those are
    /// ignored, and else the identity of the merge.
    TypedAttr getNeutralElement(Type type) const;
    /// This combiner with types that a `red.combine` can have; see
    /// `getCombinerType`.
    CombinerAttr withCombinerTypes() const;
    /// The result types of a `red.combine` that has this combiner.
    SmallVector<Type, 2> getResultTypes() const;
    /// Whether its partial state ends in a field that extends the range of a
    /// float total. A short state lacks that field.
    bool hasRangeField() const;
    /// The types of the fields of a partial state, the count first.
    SmallVector<Type, 2> getStateTypes() const;
  }];
}

def Red_WindowAttr : Red_Attr<"Window", "window"> {
  let summary = "Where the windows of an op lie (internal)";
  let genVerifyDecl = 1;
  let description = [{
    The clauses of `red.window`, with a number for each reduced loop in each list.
    It is the attribute `red.window` of the combiner in an op of the form `window`,
    and of the `red.order` in one of the form `window_select`.

    With `fill`, the padding counts as elements, whose terms are those constants.
    That is how a `tensor.pad` before a raised op is read without a copy.

    ```mlir
    #red.window<size = [3], stride = [2], dilation = [1], before = [1], after = [1], min_count = 1>
    ```
  }];
  let parameters = (ins
    "::mlir::DenseI64ArrayAttr":$size,
    "::mlir::DenseI64ArrayAttr":$stride,
    "::mlir::DenseI64ArrayAttr":$dilation,
    "::mlir::DenseI64ArrayAttr":$before,
    "::mlir::DenseI64ArrayAttr":$after,
    DefaultValuedParameter<"bool", "false">:$ceil,
    DefaultValuedParameter<"bool", "false">:$count_padding,
    DefaultValuedParameter<"int64_t", "0">:$min_count,
    OptionalParameter<"::mlir::ArrayAttr">:$fill
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let extraClassDeclaration = [{
    static WindowAttr get(MLIRContext *context, ArrayRef<WindowAxis> axes,
                          ArrayAttr fill = nullptr);
    SmallVector<WindowAxis> getAxes() const;
    /// The places of one window, along all axes together.
    int64_t countPlaces() const;
    /// Whether some place of some window may hold no element.
    bool mayLackElements() const;
  }];
}

def Red_CpuVersionAttr : Red_Attr<"CpuVersion", "cpu_version"> {
  let summary = "One way to run a reduction on a CPU (internal)";
  let description = [{
    | Parameter | Meaning |
    |---|---|
    | `strategy` | how memory is walked |
    | `strip` | the most results that a thread works on at once, 1 to 8192 |
    | `streams` | how many rows, or pieces of a row, are read at once where the strategy has a choice: 1, 2, 4 or 8 |
    | `min_length`, `max_length` | the extents of the fastest reduced group that it takes. 0 sets no limit |
    | `min_width`, `max_width` | the same for the fastest kept group |
    | `strided` | takes any stride along its vectors. Otherwise a dynamic one must be 1 |
    | `across_segments` | its rows are the segments of a slice, whose states it then merges. Otherwise they are different slices |
    | `prefetch` | how many bytes ahead of its loads it prefetches, or 0 |

    Narrow limits give better code. With a `max_length` of one leaf, for
    example, there is no loop that merges leaves.
  }];
  let parameters = (ins
    EnumParameter<Red_CpuStrategy>:$strategy,
    "int64_t":$strip,
    DefaultValuedParameter<"int64_t", "1">:$streams,
    DefaultValuedParameter<"int64_t", "0">:$min_length,
    DefaultValuedParameter<"int64_t", "0">:$max_length,
    DefaultValuedParameter<"int64_t", "0">:$min_width,
    DefaultValuedParameter<"int64_t", "0">:$max_width,
    DefaultValuedParameter<"bool", "false">:$strided,
    DefaultValuedParameter<"bool", "false">:$across_segments,
    DefaultValuedParameter<"int64_t", "0">:$prefetch
  );
  let assemblyFormat = [{
    `<` $strategy `,` struct($strip, $streams, $min_length, $max_length,
                             $min_width, $max_width, $strided,
                             $across_segments, $prefetch) `>`
  }];
}

def Red_CpuTilesAttr : Red_Attr<"CpuTiles", "cpu_tiles"> {
  let summary = "How a CPU runs a contraction (internal)";
  let description = [{
    | Parameter | Meaning |
    |---|---|
    | `along` | the number of the kept group whose results share a vector, counted from 0 |
    | `rows`, `vectors` | the height and the width of a tile of results in registers: 1 to 8, and 1, 2 or 4 |
    | `packs` | whether the inputs that all rows share are first copied into panels |
    | `few_rows` | up to so many rows read those inputs in place all the same |
    | `writes_at_once` | whether a tile runs the epilogue itself, if the slices are a single run |
  }];
  let parameters = (ins
    "int64_t":$along,
    "int64_t":$rows,
    "int64_t":$vectors,
    DefaultValuedParameter<"bool", "false">:$packs,
    DefaultValuedParameter<"int64_t", "0">:$few_rows,
    DefaultValuedParameter<"bool", "false">:$writes_at_once
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def Red_CpuScheduleAttr : Red_Attr<"CpuSchedule", "cpu_schedule"> {
  let summary = "Who computes what on a CPU (internal)";
  let description = [{
    The first of `versions` that fits the extents and strides runs. `grain` is
    the fewest bytes of input that are worth a task of their own. No parameter
    but `cpu` can change a result's bits. A map and a sort have no versions. A
    contraction has `tiles` in their place.

    ```mlir
    #red.cpu_schedule<cpu = "x86-64-v3", vector_bits = 256, grain = 131072,
                      versions = [<rows, strip = 1024, streams = 4>]>
    ```
  }];
  let parameters = (ins
    StringRefParameter<>:$cpu,
    "int64_t":$vector_bits,
    "int64_t":$grain,
    OptionalArrayRefParameter<"CpuVersionAttr">:$versions,
    OptionalParameter<"CpuTilesAttr">:$tiles
  );
  let builders = [AttrBuilder<(ins "StringRef":$cpu, "int64_t":$vectorBits,
      "int64_t":$grain, "ArrayRef<CpuVersionAttr>":$versions), [{
    return $_get($_ctxt, cpu, vectorBits, grain, versions, CpuTilesAttr());
  }]>];
  let assemblyFormat = [{
    `<` `cpu` `=` $cpu `,` `vector_bits` `=` $vector_bits `,`
    `grain` `=` $grain `` custom<VersionsOrTiles>($versions, $tiles) `>`
  }];
}

def Red_GpuVersionAttr : Red_Attr<"GpuVersion", "gpu_version"> {
  let summary = "One kernel for a reduction on a GPU (internal)";
  let description = [{
    A *row* here is a slice, whether or not it is a row in memory. With one warp
    and one block for each row, a row must be a single leaf.

    | Parameter | Meaning |
    |---|---|
    | `strategy` | whether lanes lie along a slice (`rows`) or across slices |
    | `load_width` | elements in one load: 1, or more if all addresses are aligned for it |
    | `loads` | how many loads a lane makes at once |
    | `lanes_per_row` | the lanes of a warp that share a leaf: a power of two; 1 for columns |
    | `rows_per_warp` | how many rows a warp takes; with `rows`, they may be leaves of one row |
    | `warps_per_row` | the warps of a block that share a row, through shared memory |
    | `warps_per_block` | a multiple of `warps_per_row`, up to 8 |
    | `blocks_per_row` | the blocks that share a row, through the workspace; 0 for as many as it needs |
  }];
  let parameters = (ins
    EnumParameter<Red_GpuStrategy>:$strategy,
    "int64_t":$load_width,
    "int64_t":$loads,
    "int64_t":$lanes_per_row,
    "int64_t":$rows_per_warp,
    "int64_t":$warps_per_row,
    "int64_t":$warps_per_block,
    "int64_t":$blocks_per_row
  );
  let assemblyFormat = [{
    `<` $strategy `,`
    struct($load_width, $loads, $lanes_per_row, $rows_per_warp, $warps_per_row,
           $warps_per_block, $blocks_per_row) `>`
  }];
}

def Red_GpuScheduleAttr : Red_Attr<"GpuSchedule", "gpu_schedule"> {
  let summary = "Who computes what on a GPU (internal)";
  let description = [{
    The first of `versions` that fits the extents, strides and addresses is
    launched. `index_bits` is 32 or 64. A launch has at most `max_blocks` blocks,
    which loop if there is more work. No parameter can change a result's bits.
  }];
  let parameters = (ins
    "int64_t":$index_bits,
    "int64_t":$max_blocks,
    ArrayRefParameter<"GpuVersionAttr">:$versions
  );
  let assemblyFormat = [{
    `<` `index_bits` `=` $index_bits `,` `max_blocks` `=` $max_blocks `,`
    `versions` `=` `[` $versions `]` `>`
  }];
}

#endif // RED_DIALECT_REDATTRS_TD
