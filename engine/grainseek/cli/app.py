"""The table of commands."""

import typer

from grainseek.cli import (
    about,
    benching,
    classifying,
    editing,
    evaluating,
    indexing,
    keeping,
    mapping,
    searching,
    serving,
    surveying,
)

app = typer.Typer(
    help="Find the images, or places in images, whose surface looks like a sample.\n\n"
    "\b\ngrainseek search ~/textures sample.jpg",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(indexing.index)
app.command()(searching.search)
app.command()(classifying.classify)
app.command("eval")(evaluating.evaluate)
app.command()(surveying.duplicates)
app.command()(surveying.outliers)
app.command()(mapping.heatmap)
app.command()(serving.serve)
app.command()(about.info)
app.command()(about.methods)
app.command()(editing.remove)
app.command()(editing.compact)
app.command()(benching.bench)
app.command()(keeping.check)
app.command()(keeping.publish)
app.command()(keeping.merge)
