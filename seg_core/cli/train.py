from __future__ import annotations

from pathlib import Path

import click

from seg_core.cli import options
from seg_core.support.errors import SegError
from seg_core.support.shipped import recipe_folder

RECIPES = {path.stem: path for path in sorted(recipe_folder().glob("*.yaml"))}


@click.command(
    "train", epilog=f"Example: seg train finetune --data export --out my_model\n\nRecipes: {', '.join(RECIPES)}"
)
@click.argument("recipe", type=options.PATH)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option(
    "--data", required=True, type=options.PATH, help="The data set's folder, or the folder of the recipe's data sets."
)
@click.option("--out", required=True, type=options.PATH, help="The run's folder, which becomes the model folder.")
def command(recipe: Path, overrides: tuple[str, ...], data: Path, out: Path) -> None:
    """Train from RECIPE, a name or a YAML file, or resume the run in --out. KEY=VALUE overrides the recipe."""
    if not recipe.is_file():
        name = "lite" if str(recipe) == "bundled" else str(recipe)
        if name not in RECIPES:
            raise SegError(f"{recipe} is no file, nor one of the recipes {', '.join(RECIPES)}")
        recipe = RECIPES[name]
    if recipe.suffix == ".ckpt":
        from seg_core.training.checkpoints import stored_recipe

        settings = stored_recipe(recipe, overrides)
    else:
        from seg_core.training.recipe import load_recipe

        settings = load_recipe(recipe, overrides)

    from seg_core.training.run import train

    train(settings, data, out)
