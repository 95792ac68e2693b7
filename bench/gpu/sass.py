"""Counts the machine instructions that a launch issues on an sm_90, without a GPU.

It follows the first lane of each warp through the SASS, and works out just the 32-bit integer
arithmetic that decides its branches. All else, loads from device memory too, gives 0. Subroutines,
which hold the slow paths of divisions, are not entered.
"""

import importlib.metadata
import operator
import re
import struct
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.gpu.null_driver import Launch
from bench.support.toolchain import find_cuda

WARP_LANES = 32
_SAMPLED_BLOCKS = 7
_MOST_STEPS = 1_000_000
_WORD = 2**32
# Where a kernel finds its parameters in its bank of constants.
_PARAMETERS = 0x210
# The launch is to have its input at this address, and no other buffer within 2^39 bytes of it.
INPUT_ADDRESS = 2 << 40
_COMPARISONS = {
    name.upper(): getattr(operator, name) for name in ["lt", "le", "gt", "ge", "eq", "ne"]
}


@dataclass(frozen=True)
class Instruction:
    guard: str
    name: str
    flags: tuple[str, ...]
    operands: tuple[str, ...]

    @property
    def bytes(self) -> int:
        """Those of a load or a store."""
        bits = (flag.lstrip("US") for flag in self.flags if re.fullmatch(r"[US]?\d+", flag))
        return int(next(bits, 32)) // 8


@dataclass(frozen=True)
class Kernel:
    instructions: list[Instruction]
    labels: dict[str, int]
    # `assemble` takes these three from the log of ptxas.
    registers: int = 0
    shared_bytes: int = 0
    spilled_bytes: int = 0

    def find_target(self, branch: Instruction) -> int:
        return self.labels[branch.operands[-1].strip("`()")]


def disassemble(cubin: Path) -> dict[str, Kernel]:
    files = importlib.metadata.files("nvidia-cuda-nvdisasm") or []
    (program,) = (str(each.locate()) for each in files if each.name == "nvdisasm")
    text = subprocess.check_output([program, "--print-code", cubin], text=True)
    kernels = {}
    for section in text.split("\t.section\t.text.")[1:]:
        instructions: list[Instruction] = []
        labels = {}
        for line in re.sub(r"\.reuse| *\(\*.*\*\)", "", section).splitlines():
            if found := re.search(r"/\*\w+\*/\s+(?:@(\S+) )?(\S+?)(?: (.*?))? ?;", line):
                name, *flags = found[2].split(".")
                operands = tuple((found[3] or "").strip().split(", "))
                instructions.append(Instruction(found[1] or "PT", name, tuple(flags), operands))
            elif line.startswith(".L"):
                labels[line.rstrip(":")] = len(instructions)
        kernels[section.partition(",")[0]] = Kernel(instructions, labels)
    return kernels


def assemble(launch: Launch, folder: Path) -> Kernel:
    ptx, cubin = folder / "kernel.ptx", folder / "kernel.cubin"
    ptx.write_text(launch.ptx)
    command = [str(find_cuda("bin/ptxas")), "-v", "-arch=sm_90", "-e", launch.name, str(ptx)]
    log = subprocess.check_output([*command, "-o", str(cubin)], stderr=subprocess.STDOUT, text=True)
    registers, shared, spilled = (
        int(found[1]) if (found := re.search(rf"(\d+) {what}", log)) else 0
        for what in ("registers", "bytes smem", "bytes spill stores")
    )
    code = disassemble(cubin)[launch.name]
    return Kernel(code.instructions, code.labels, registers, shared, spilled)


@dataclass
class Work:
    """Summed over threads."""

    instructions: Counter[str] = field(default_factory=Counter)
    loaded_bytes: float = 0
    # How often a thread has waited for the input. Loads that overlap make one wait.
    waits: float = 0


def _signed(word: int) -> int:
    return word - _WORD if word >= _WORD // 2 else word


def _to_float(word: int) -> float:
    return float(struct.unpack("f", struct.pack("I", word))[0])


def _to_bits(number: float, code: str = "f") -> int:
    return int.from_bytes(struct.pack(code, number), "little")


def _look_up(table: int, a: int, b: int, c: int) -> int:
    """The function of three bits that `table` lists, on each bit of three words."""
    rows = (row for row in range(8) if table >> row & 1)
    return sum(
        (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) % _WORD
        for row in rows
    )


class _Lane:
    def __init__(self, launch: Launch, block: int, thread: int, shared: dict[int, int]) -> None:
        extents = struct.pack("6I", launch.threads, 1, 1, *launch.grid, 1)
        self._constants = extents.ljust(_PARAMETERS, b"\0") + launch.parameters
        self._shared = shared
        y, x = divmod(block, launch.grid[0])
        self._values = {"PT": 1, "UPT": 1, "SR_TID.X": thread, "SR_CTAID.X": x, "SR_CTAID.Y": y}

    def is_in_input(self, address: str) -> bool:
        """Whether an operand such as `desc[UR4][R2.64+0x10]` points into the input."""
        *_, low = re.findall(r"\[R(\d+)\.64", address) or ["-1"]
        return abs((self.read(f"R{int(low) + 1}") << 32) - INPUT_ADDRESS) < 2**39

    def read(self, operand: str) -> int:
        if operand[0] in "-~!":
            inner = self.read(operand[1:])
            return {"-": -inner, "~": ~inner, "!": int(not inner)}[operand[0]] % _WORD
        if operand.startswith("0x"):
            return int(operand, 16)
        if operand.startswith("c[0x0]"):
            return self._read_constant(operand, 4)
        if operand.startswith("["):
            return sum(map(self.read, operand[1:-1].split("+"))) % _WORD
        if operand == "PR":
            return sum(self.read(f"P{number}") << number for number in range(7))
        return self._values.get(operand, 0)

    def _read_constant(self, operand: str, size: int) -> int:
        start = self.read(operand.removeprefix("c[0x0]"))
        return int.from_bytes(self._constants[start : start + size], "little")

    def _write(self, register: str, value: int, words: int = 1) -> None:
        if found := re.fullmatch(r"(U?[RP])(\d+)", register):
            for word in range(words):
                self._values[f"{found[1]}{int(found[2]) + word}"] = (value >> 32 * word) % _WORD

    def execute(self, op: Instruction) -> None:
        name = "MOV" if op.name in ("S2R", "S2UR", "R2UR") else op.name.removeprefix("U")
        target, *sources = op.operands
        if name in ("ISETP", "PLOP3"):
            self._write(target, int(self._test(op, *map(self.read, sources[1:]))))
        elif name == "LOP3":
            bits = _look_up(*map(self.read, (op.operands[-2], *op.operands[-5:-2])))
            self._write(target, int(bits != 0))
            self._write(op.operands[-6], bits)
        elif name == "R2P":
            bits, mask = map(self.read, sources)
            for number in (number for number in range(7) if mask >> number & 1):
                self._write(f"P{number}", bits >> number & 1)
        elif name == "STS":
            self._shared[self.read(target)] = self.read(sources[0])
        elif name == "LDC":
            self._write(target, self._read_constant(sources[0], op.bytes), -(-op.bytes // 4))
        elif name == "ATOMG" and "EXCH" in op.flags:
            # A block finds its mail at once.
            self._write(sources[0], _WORD, 2)
        elif name in ("ATOMG", "SHFL"):
            self._write(sources[0], 0)
        elif name not in ("STG", "BAR", "WARPSYNC"):
            # Predicates right after the target take carries, which only addresses need.
            while sources and re.fullmatch(r"U?P[T\d]", sources[0]):
                self._write(sources.pop(0), 0)
            words = 2 if name == "CS2R" or "WIDE" in op.flags else 1
            self._write(target, self._compute(name, op, sources), words)

    @staticmethod
    def _test(op: Instruction, a: int, b: int, other: int, *rest: int) -> bool:
        if op.name.endswith("PLOP3"):
            return bool(_look_up(rest[0], a, b, other) & 1)
        if "U32" not in op.flags:
            a, b = _signed(a), _signed(b)
        holds = rest[0] if "EX" in op.flags and a == b else _COMPARISONS[op.flags[0]](a, b)
        return bool(holds or other if "OR" in op.flags else holds and other)

    def _compute(self, name: str, op: Instruction, sources: list[str]) -> int:
        if name == "HFMA2" and sources[:2] == ["-RZ", "RZ"]:
            high, low = (_to_bits(float(each.replace("QNAN", "nan")), "e") for each in sources[2:])
            return high << 16 | low
        flags = op.flags
        a, b, c, d = [*map(self.read, sources), 0, 0, 0, 0][:4]
        number: Callable[[int], int] = int if "U32" in flags else _signed

        def choose(is_minimum: int, *words: int) -> int:
            return (min if is_minimum else max)(words, key=number)

        def multiply() -> int:
            if "HI" not in flags and "WIDE" not in flags:
                return a * b + c
            upper = re.sub(r"(?<=R)\d+", lambda n: str(int(n[0]) + 1), sources[2])
            whole = number(a) * number(b) + c + (self.read(upper) << 32)
            return whole >> 32 if "HI" in flags else whole

        def shift() -> int:
            pair = (_signed(c) if "S32" in flags or "S64" in flags else c) << 32 | a
            count = min(b, 64 if "U64" in flags or "S64" in flags else 32)
            moved = pair << count if "L" in flags else pair >> count
            return moved >> 32 if "HI" in flags else moved

        def add_shifted() -> int:
            if "HI" not in flags:
                return (a << c) + b
            pair, count = (_signed(a), c) if "SX32" in flags else (c << 32 | a, d)
            return (pair << count >> 32) + b

        rules: dict[str, Callable[[], int]] = {
            "MOV": lambda: a,
            "LDS": lambda: self._shared.get(a, 0),
            "IADD3": lambda: a + b + c,
            "VIADD": lambda: a + b,
            "IMAD": multiply,
            "LEA": add_shifted,
            "SHF": shift,
            "SEL": lambda: a if c else b,
            "VIMNMX": lambda: choose(c, a, b),
            "VIMNMX3": lambda: choose(d, a, b, c),
            "VIADDMNMX": lambda: choose(d, (a + b) % _WORD, c),
            "FLO": lambda: a.bit_length() - 1,
            "SGXT": lambda: a % (1 << b),
            "P2R": lambda: a & c | b & ~c,
            "PRMT": lambda: sum(
                ((c << 32 | a) >> 8 * (b >> 4 * n & 7) & 255) << 8 * n for n in range(4)
            ),
            # An integer is divided by way of a float's reciprocal.
            "I2F": lambda: _to_bits(a),
            "MUFU": lambda: _to_bits(1 / _to_float(a)) if 2**23 <= a < 255 << 23 else 0,
            "F2I": lambda: int(_to_float(a)) if a < 255 << 23 else 0,
        }
        return rules.get(name, int)()


def _follow(kernel: Kernel, lane: _Lane, work: Work, threads: float) -> None:
    """Adds the work of `lane`, which stands for so many `threads`."""
    # Time counts in waits for memory. For each register, when its load of the input arrives.
    now, arrivals = 0, dict[str, int]()
    place = 0
    for _ in range(_MOST_STEPS):
        op = kernel.instructions[place]
        place += 1
        work.instructions[op.name] += round(threads)
        for register in re.findall(r"\bR\d+", " ".join(op.operands)):
            now = max(now, arrivals.pop(register, 0))
        if not lane.read(op.guard):
            continue
        if op.name == "EXIT":
            work.waits += now * threads
            return
        if op.name == "BRA":
            if "DIV" not in op.flags and all(map(lane.read, op.operands[:-1])):
                place = kernel.find_target(op)
            continue
        if op.name == "LDG" and lane.is_in_input(op.operands[1]):
            first = int(op.operands[0][1:])
            arrivals |= {f"R{first + n}": now + 1 for n in range(-(-op.bytes // 4))}
            work.loaded_bytes += op.bytes * threads
        if op.operands[0]:
            lane.execute(op)
    raise RuntimeError("expected the SASS to end, found a loop that this cannot follow")


def count_launch(kernel: Kernel, launch: Launch) -> Work:
    """Its work, as estimated from a few of its blocks. None is the last to finish."""
    work, samples = Work(), min(launch.blocks, _SAMPLED_BLOCKS)
    for sample in range(samples):
        # Neighbours differ more than distant blocks do.
        block = launch.blocks // 3 * (launch.blocks > samples * 2) + sample
        shared: dict[int, int] = {}
        for thread in range(0, launch.threads, WARP_LANES):
            lane = _Lane(launch, block, thread, shared)
            _follow(kernel, lane, work, WARP_LANES * launch.blocks / samples)
    return work


def count_main_loop(kernel: Kernel) -> Work:
    """One turn of the innermost loop that loads the most, for a launch that is not known."""
    bodies = [
        kernel.instructions[kernel.find_target(op) : end + 1]
        for end, op in enumerate(kernel.instructions)
        if op.name == "BRA" and kernel.find_target(op) < end
    ]

    def count_loaded(body: list[Instruction]) -> int:
        return sum(op.bytes for op in body if op.name == "LDG")

    body = max(bodies, key=lambda body: (count_loaded(body), -len(body)))
    return Work(Counter(op.name for op in body), count_loaded(body))
