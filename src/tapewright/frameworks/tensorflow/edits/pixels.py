"""Remedies for an image that is converted to bytes on its way to the loss."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TypeGuard

from tapewright.editing import syntax
from tapewright.editing.fault import Fault
from tapewright.editing.files import Change, Edit, File, NoEditError, Proposal
from tapewright.editing.kinds import written
from tapewright.frameworks.tensorflow.edits import tapes

_SCORES = ("psnr", "ssim", "ssim_multiscale")


def keep_pixels_float(fault: Fault) -> Iterator[Proposal]:
    file, call = fault.file, fault.node
    if not _converts_to(call, "uint8"):
        return
    users = [file.parents[use] for use in _uses(file, call)]
    match users:
        case [back] if _converts_to(back, "float32"):
            tf, image = tapes.tensorflow_name(file), file.code(call.args[0])
            levels = f"{tf}.quantization.fake_quant_with_min_max_args({image}, min=0.0, max=1.0)"
            if file.parents[call] is back:
                edits = file.replace(back, levels)
            else:
                edits = file.replace(call, levels) + file.replace(back, file.code(back.args[0]))
            yield fault.proposal("round to 256 levels with an op that has a gradient", edits, Change.ROUNDING)
        case _:
            # A score reads bytes and floats on different scales, so both of its images must change.
            scores = [user for user in users if _is_call(user, *_SCORES)]
            images = {call, *(written(file, image) for score in scores for image in score.args[:2])}
            edits = [edit for image in images for edit in _scaled(file, image)]
            yield fault.proposal("scale the pixels, and keep them floats", edits, Change.ROUNDING)


def _scaled(file: File, image: ast.expr) -> list[Edit]:
    if not _converts_to(image, "uint8"):
        raise NoEditError
    if not all(_is_call(file.parents[use], "cast", *_SCORES) for use in _uses(file, image)):
        raise NoEditError  # someone needs the bytes
    return file.replace(image, syntax.fitted(file, image, f"{syntax.atom(file.code(image.args[0]))} * 255.0"))


def _uses(file: File, value: ast.expr) -> list[ast.expr]:
    match file.parents[value]:
        case ast.Assign([ast.Name(name)]) as statement:
            reads = syntax.reads(syntax.scope_of(file, statement), name)
            return [read for read in reads if written(file, read) is value or read.lineno > statement.lineno]
    return [value]


def _converts_to(node: ast.AST, dtype: str) -> TypeGuard[ast.Call]:
    if not _is_call(node, "convert_image_dtype") or not node.args:
        return False
    wanted = syntax.argument(node, 1, "dtype")
    return wanted is not None and ast.unparse(wanted).strip("'").endswith(dtype)


def _is_call(node: ast.AST, *names: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and syntax.last_name(node.func) in names
