"""One file per model. A file that defines `RECIPES` is a model under the file's name."""

import importlib
import pkgutil

from kgstar.errors import KgstarError
lazy from kgstar.models.base import Model


def all_models() -> dict[str, dict[str, Model]]:
    """By name, then by recipe."""
    modules = {
        found.name: importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    }
    return {name: module.RECIPES for name, module in modules.items() if hasattr(module, "RECIPES")}


def find_model(name: str, recipe: str = "default") -> Model:
    models = all_models()
    if name not in models:
        raise KgstarError(f"There is no model {name!r}. Choose from {', '.join(models)} and ensemble.")
    if recipe not in models[name]:
        raise KgstarError(f"{name} has no recipe {recipe!r}. Choose from {', '.join(models[name])}.")
    return models[name][recipe]
