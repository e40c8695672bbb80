"""Finding the blocks of a network from its structure."""

lazy import torch

_STAGE_ATTRIBUTES = ("blocks", "layers")


def find_blocks(module: torch.nn.Module) -> tuple[str, ...]:
    """Return the names of the repeated units, such as transformer layers or residual blocks.

    A block is an element of a `Sequential` or `ModuleList` that has submodules and is not a stage,
    which is a group of blocks. A network without any, such as AlexNet, gives its convolutions and
    linear layers. Names are in the order of definition.
    """
    if blocks := _collect_blocks(module, prefix=""):
        return tuple(blocks)
    return tuple(
        name
        for name, submodule in module.named_modules()
        if name and isinstance(submodule, torch.nn.Conv2d | torch.nn.Linear)
    )


def _collect_blocks(module: torch.nn.Module, prefix: str) -> list[str]:
    is_list = isinstance(module, torch.nn.Sequential | torch.nn.ModuleList)
    # timm's RegNet holds the blocks of a stage as attributes.
    holds_blocks = is_list or ("Stage" in type(module).__name__ and not _has_block_list(module))
    names = []
    for name, child in module.named_children():
        if holds_blocks and _has_children(child) and not _is_stage(child):
            names.append(prefix + name)
        else:
            names += _collect_blocks(child, f"{prefix}{name}.")
    return names


def _has_children(module: torch.nn.Module) -> bool:
    return next(module.children(), None) is not None


def _has_block_list(module: torch.nn.Module) -> bool:
    return any(
        name in _STAGE_ATTRIBUTES and any(map(_has_children, child.children()))
        for name, child in module.named_children()
    )


def _is_stage(module: torch.nn.Module) -> bool:
    is_plain_list = type(module) in (torch.nn.Sequential, torch.nn.ModuleList)
    return is_plain_list or "Stage" in type(module).__name__ or _has_block_list(module)
