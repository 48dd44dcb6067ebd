"""Sphinx settings. ``make docs`` builds the manual and runs every example."""

import shmkit

project = "shmkit"
release = shmkit.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
# The files in benchmarks/ and papers/ are parts of the pages of those names.
exclude_patterns = ["_build", "benchmarks/*", "papers/*"]
templates_path = ["_templates"]
myst_heading_anchors = 3

autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]  # keeps trailing underscores
napoleon_use_rtype = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\d\d_",
    "ignore_pattern": r"demo\.py",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "notebook_extensions": set(),
    "remove_config_comments": True,
    "show_signature": False,
}

html_theme = "furo"
html_title = "shmkit"
html_show_copyright = False
